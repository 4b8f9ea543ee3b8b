"""The held-out rows of a stream, and the guarantee that they give."""

from dataclasses import replace
from typing import Any

from mlreg.certifying import certificates
from mlreg.errors import InputError
from mlreg.evidence import Run
from mlreg.protocols import Bound
from mlreg.registry import installed
from mlreg.request import Request
from mlreg.result import Result
from mlreg.stream import Stream
from mlreg.task import Sampling
from mlreg.tasks import twins
from mlreg.tasks.rows import Rows


class HeldOut:
    """The rows of `--test`. They are typed once there is a model, and compared with each batch."""

    def __init__(self, stream: Stream, request: Request) -> None:
        self.stream, self.options, self.notes = stream, request.options, list[str]()
        sparse = getattr(stream.preparation, "sparse", False)
        apart = replace(stream.request, source=request.test, sparse=sparse)
        self.test: Any = stream.task.continued(apart, stream.preparation, stream.model, self.notes)
        self.read = len(apart.meaning.table)
        if self.test is None:
            raise InputError("The file of --test has no usable row.")
        self.tally = twins.Tally(self.test.X) if isinstance(self.test, Rows) else None

    def compare(self, batch: Any) -> None:
        if self.tally:
            self.tally.add(batch.X)

    def _sampling(self) -> Sampling:
        ordered = "the rows are in time order, so they are not independent" * self.options.ordered
        sampling = Sampling(fault=ordered or self.stream.fault)
        more = {
            "No held-out row is a copy of one in the stream.": not self.tally,
            "The model had learned no held-out row before it was resumed.": self.stream.resumed,
            "It covers rows like those that were usable.": len(self.test) < self.read,
        }
        sampling = replace(sampling, assumes=(*sampling.assumes, *filter(more.get, more)))
        return self.tally.allowed_for(sampling, self.notes) if self.tally else sampling

    def tested(self) -> Result:
        """Only a bound on held-out rows can speak of a model whose training rows are gone."""
        stream, test, result = self.stream, self.test, self.stream.result()
        run = Run(
            stream.learner, stream.model, stream.last, test, self._sampling(), self.options.delta
        )
        headline = [each for each in installed().all(Bound) if each.headline]
        baseline = test.metrics(stream.baseline) if stream.baseline else {}
        notes = (*result.data.notes, *self.notes)
        return replace(
            result,
            data=replace(result.data, rows=stream.read + len(test), test=len(test), notes=notes),
            metrics=result.metrics | {"test": test.metrics(stream.model), "baseline": baseline},
            certificates=certificates(run, headline),
        )
