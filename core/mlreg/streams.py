"""Learning from a source in batches: each is predicted, scored, and only then learned.

The first piece of the source fixes the task, the columns, their scaling and the classes.
"""

import hashlib
import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from mlreg import loading
from mlreg.abilities import Online
from mlreg.certificates import Run, certificates
from mlreg.errors import InputError, listed
from mlreg.protocols import Bound, Learner
from mlreg.registry import configured, installed
from mlreg.request import Request
from mlreg.result import Result, Streamed, load, strict
from mlreg.runtime.progress import announce, doing, in_time
from mlreg.tables.sources import batches
from mlreg.tables.table import Table
from mlreg.task import Counts, Sampling, Task
from mlreg.tasks import twins
from mlreg.tasks.rows import Rows

_FIRST = 1000  # rows that are fitted before any is predicted
_GROWTH = 0.05  # a batch, as a share of the rows before it
_CHECKPOINT = 5.0  # seconds
_MOST_NOTES = 20

Path = str | os.PathLike[str]


def learn(
    learner: Learner[Any, Any],
    request: Request,
    resume: Result | Path | None,
    checkpoint: Path | None,
) -> Result:
    """`checkpoint` is a model file, which is replaced whole every few seconds and at the end."""
    _refuse(learner, request)
    earlier = resume if resume is None or isinstance(resume, Result) else load(resume)
    if earlier is not None:
        _require_same(learner, earlier)
        request = request.changed(sparse=getattr(earlier.preparation, "sparse", False))
    with doing("Reading"):
        tables = batches(request.source, request.reading, request.expected()._replace(pieces=True))
        if (first := next(tables, None)) is None:
            raise InputError("The data has no rows.")
    stream = _Stream(learner, replace(request, source=first, holdout=0, test=None), earlier)
    saved, held = -math.inf, None
    with doing(f"Streaming into {learner.id}", request.options.max_seconds or math.inf):
        for _ in stream.batches(chain([first], tables)):
            announce(stream.status())
            if request.test is not None:
                held = held or _HeldOut(stream, request)
                held.compare(stream.last)
            if checkpoint is not None and time.monotonic() > saved + _CHECKPOINT:
                stream.result().save(checkpoint)
                saved = time.monotonic()
    with doing("Scoring and certifying"):
        result = stream.result() if held is None else held.tested()
    if checkpoint is not None:
        result.save(checkpoint)
    return result


def _refuse(learner: Learner[Any, Any], request: Request) -> None:
    if not isinstance(learner, Online):
        able = [cls.id for cls in installed().all(Learner) if hasattr(cls, "update")]
        raise InputError(
            f"{learner.id} needs all rows at once. These can stream: {listed(able, 20)}."
        )
    for name in "holdout", "split", "group":
        if getattr(request.options, name):
            raise InputError(
                f"A stream takes no --{name}: each row is scored before it is learned. For a "
                "guarantee, give rows of your own with --test."
            )


def _require_same(learner: Learner[Any, Any], earlier: Result) -> None:
    if earlier.learner.id != learner.id:
        raise InputError(f"The model to resume is of {earlier.learner.id}, not {learner.id}.")
    usual, kept = type(learner)().params(), earlier.learner.params()
    if changed := [k for k, v in learner.params().items() if v not in (usual.get(k), kept.get(k))]:
        raise InputError(f"A resumed model keeps its settings. Leave out {listed(changed)}.")


def _require_streams(task: type[Task]) -> None:
    if task.continued.__func__ is Task.continued.__func__:  # type: ignore[attr-defined]
        raise InputError(
            f"Data of the task {task.id} cannot be given as a stream. Leave out --stream."
        )


def _mark(table: Table) -> str:
    """Tells one source from another by its first rows."""
    cells = [[*map(column.text, range(min(len(table), 200)))] for column in table.columns.values()]
    return hashlib.sha256(repr(cells).encode()).hexdigest()


class _Stream:
    def __init__(
        self, learner: Learner[Any, Any], request: Request, earlier: Result | None
    ) -> None:
        self.request, self.notes = request, dict[str, None]()
        self.mark, self.finished = _mark(request.source), False
        self.resumed = earlier is not None
        self.position = self.skipped = self.scored = self.read = 0
        self.totals: dict[str, dict[str, Any]] = {"stream": {}, "baseline": {}}
        self.curve: list[tuple[int, float]] = []
        self.baseline: Any = None
        self.preparation: Any = None
        self.last: Any = None
        self.model: Any = None
        self.learner: Any = learner
        if earlier is None:
            self._begin()
        else:
            self._resume(earlier)
        self.request = request.changed(options=replace(request.options, task=self.task.id))

    def _begin(self) -> None:
        self.task = loading.task([self.learner], self.request)
        _require_streams(self.task)
        split = self.task.load(self.request)
        self.preparation, self.opening, self.learned = split.preparation, split.train, 0
        self.facts, self.fault = strict(split.train.facts()), split.sampling.fault
        self._note(*split.counts.notes)
        usual, own = type(self.learner)().params(), self.learner.params()
        once = getattr(self.learner, "same_in_pieces", {})
        self.learner = configured(
            self.learner, {k: v for k, v in once.items() if own[k] == usual[k]}
        )

    def _resume(self, earlier: Result) -> None:
        self.task = installed().find(earlier.task, Task)
        _require_streams(self.task)
        loading.task(
            [self.learner],
            self.request.changed(options=replace(self.request.options, task=earlier.task)),
        )
        self.learner, self.model, self.preparation = (
            earlier.learner,
            earlier.model,
            earlier.preparation,
        )
        self.facts, self.learned, self.fault = earlier.facts, earlier.data.train, ""
        self._note(
            f"It went on from a model of {self.learned:,} rows. The scores are for this run's rows."
        )
        if (before := earlier.streamed) and not before.finished and before.mark == self.mark:
            self.skipped = before.position
            self._note(
                f"Passed over the first {self.skipped:,} rows, which that model had learned."
            )
        self.read = earlier.data.rows - self.skipped

    def _note(self, *notes: str) -> None:
        self.notes.update(dict.fromkeys(notes[: max(0, _MOST_NOTES - len(self.notes))]))

    def _typed(self, table: Table) -> Any:
        if self.model is None:
            return self.opening
        notes: list[str] = []
        data = self.task.continued(
            replace(self.request, source=table), self.preparation, self.model, notes
        )
        where = f"Rows {table.lines[0]:,} to {table.lines[-1]:,}: " * bool(
            self.read + self.position
        )
        self._note(*(where + note for note in notes if note not in self.notes))
        return data

    def batches(self, tables: Iterator[Table]) -> Iterator[None]:
        """Learns, and pauses after each batch. `position` counts the usable rows that are done."""
        for table in tables:
            data = self._typed(table)
            count = len(data) if data else 0
            done = min(count, max(0, self.skipped - self.position))
            self.position, self.read = self.position + done, self.read + len(table) - count + done
            while done < count:
                if not in_time() and self.last is not None:
                    return
                size = self._first(data) if self.model is None else self._step(data, done)
                done, self.position = done + size, self.position + size
                self.learned, self.read = self.learned + size, self.read + size
                yield
        self.finished = True
        if self.last is None:
            raise InputError("The data has no row that the model has yet to learn.")

    def _first(self, data: Any) -> int:
        """As few rows as the learner will take, so that most are scored."""
        size = min(_FIRST, max(len(data) // 10, 20))
        while True:
            self.last = data.take(np.arange(min(size, len(data))))
            try:
                self.model, self.baseline = self.learner.fit(self.last), self.last.baseline()
            except InputError:
                if size >= len(data):
                    raise
                size *= 2
            else:
                return len(self.last)

    def _step(self, data: Any, done: int) -> int:
        size = max(20, int(_GROWTH * self.learned))
        size = size if done + 1.5 * size < len(data) else len(data) - done
        self.last = batch = data.take(np.arange(done, done + size))
        for part, model in {"stream": self.model, "baseline": self.baseline}.items():
            for name, value in (batch.trial(model) if model else {}).items():
                if not math.isnan(value):
                    sums = self.totals[part].setdefault(name, np.zeros(2))
                    sums += size * value, size
        self.scored += size
        if scores := self._means("stream"):
            self.curve.append((self.learned + size, next(iter(scores.values()))))
            self.curve = self.curve[::-2][::-1] if len(self.curve) > 1000 else self.curve
        self.model, self.baseline = self.learner.update(self.model, batch), batch.baseline()
        return size

    def _means(self, part: str) -> dict[str, float]:
        return {name: float(total / count) for name, (total, count) in self.totals[part].items()}

    def status(self) -> str:
        scores = "".join(f", {k} {v:.4g}" for k, v in [*self._means("stream").items()][:1])
        return f"{self.learned:,} rows{scores}"

    def result(self) -> Result:
        """The model's own verdict and most of its figures would be about the last batch alone."""
        kept = getattr(self.learner, "cumulative", ("intercept", "coefficients"))
        summary = {
            k: v for k, v in self.model.summary(self.last).items() if kept is None or k in kept
        }
        notes = [*self.notes, *["More notes were left out."] * (len(self.notes) >= _MOST_NOTES)]
        notes += ["It stopped before the end of the data. --resume goes on from there."] * (
            not self.finished
        )
        rows, scores = np.array(self.curve).reshape(-1, 2).T
        return Result(
            learner=self.learner,
            task=self.task.id,
            seed=self.request.options.seed,
            model=replace(
                self.model, converged=self.finished, notes=self.model.notes * self.model.converged
            ),
            preparation=self.preparation,
            data=Counts(
                rows=self.read,
                train=self.learned,
                dropped=self.read - self.learned,
                fitted=f"{self.learned:,} rows in batches, and predicted {self.scored:,} of them first",
                notes=tuple(notes),
            ),
            facts=self.facts,
            metrics={"train": {}, "test": {}, "cv": {}}
            | {part: self._means(part) for part in self.totals},
            summary=strict(summary),
            certificates=(),
            streamed=Streamed(
                mark=self.mark,
                position=self.position,
                finished=self.finished,
                rows=rows,
                scores=scores,
            ),
        )


class _HeldOut:
    """The rows of `--test`. They are typed once there is a model, and compared with each batch."""

    def __init__(self, stream: _Stream, request: Request) -> None:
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
