"""What the experiments on a learner share."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from mlreg import Floats, InputError, Learner, Sample, Search, Setting, Study
from mlreg.views import Table, View
from mlreg_plugins.foundation import Svm


class LearnerStudy(Study):
    learner: Annotated[Learner[Any, Any], Setting("The learner to study")] = Svm()

    def cautions(self, search: Search) -> Iterator[View]:
        notes = [*search.notes, *search.refusals[:1]]
        if search.stalled:
            notes.append(
                f"Fits that did not converge, and are scored as they stood: {search.stalled:,}."
            )
        if notes:
            yield Table("About the fits", [""], [[note] for note in notes])

    def require_scores(self, search: Search, values: Floats) -> None:
        if np.isnan(values).all():
            raise InputError(
                " ".join(["No fit could be scored.", *search.notes, *search.refusals[:1]])
            )


class SettingStudy(LearnerStudy):
    setting: Annotated[
        str | None, Setting("The learner's setting to vary; none is the first that tuning would")
    ] = None
    values: Annotated[tuple[str, ...], Setting("Its values; by default those of tuning")] = ()

    def search(self, sample: Sample) -> tuple[str, list[Any], Search]:
        """The setting, its values, and a candidate for each."""
        space = self.learner.search_space(sample.data)
        if (name := self.setting or next(iter(space), None)) is None:
            raise InputError(f"{self.learner.id} has nothing to vary. Set setting and values.")
        if not self.values and name not in space and name in self.learner.params():
            raise InputError(f"Give the values of {name} to try, as in --set values=1,2,3.")
        search = Search(self.learner, sample.data, {name: self.values or space.get(name, 0)}, False)
        return name, [each.params()[name] for each in search.learners], search
