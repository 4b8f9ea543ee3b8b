"""Experiments: components that are run for what they show."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

from mlreg.base.settings import Setting
from mlreg.io.sources import Source
from mlreg.protocols.component import Component
from mlreg.protocols.learner import Learner
from mlreg.runtime.progress import doing
from mlreg.runtime.threads import limited_to
from mlreg.tasks.sample import Sample
from mlreg.views import Table, View
from mlreg.workflow import loading
from mlreg.workflow.cluster import connected


class Experiment(Component, kind="experiment"):
    """Its settings are all that it needs, and `views` runs it."""

    @abstractmethod
    def views(self) -> Sequence[View]: ...


class Study(Experiment):
    """An experiment on any learner: with the user's data, or else with the learner's example."""

    learner: Annotated[Learner[Any, Any], Setting("The learner to study")]

    @abstractmethod
    def of(self, sample: Sample) -> Sequence[View]: ...

    def views(self) -> Sequence[View]:
        return self.on(None)

    def on(self, data: Source, **named: Any) -> Sequence[View]:
        """The options are those of `mlreg.run`, but no rows are held out unless asked."""
        request = loading.request([self.learner], data, None, loading.whole_unless_asked(named))
        with limited_to(request.options.jobs), connected(request.options.scheduler):
            with doing("Reading"):
                split = loading.task([self.learner], request).load(request)
            with doing(f"Running {self.id}", request.options.max_seconds or math.inf):
                views = self.of(split.sample or Sample(split.train))
        notes = [[note] for note in split.counts.notes]
        return [*views, Table("Notes", [""], notes)] if notes else views
