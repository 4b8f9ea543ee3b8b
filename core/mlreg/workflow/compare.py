"""Several learners on the same folds, and whether the differences mean anything."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

import numpy as np

from mlreg.base.arrays import Floats
from mlreg.base.errors import InputError, listed, unknown
from mlreg.base.record import json_safe
from mlreg.base.settings import format_value, whole_number
from mlreg.io.sources import Source
from mlreg.protocols.certificate import confidence
from mlreg.protocols.learner import Learner
from mlreg.registry import as_learner
from mlreg.runtime.progress import doing
from mlreg.runtime.threads import limited_to
from mlreg.selection.criterion import Criterion
from mlreg.selection.cross_validation import Candidate, cross_validated, pooled
from mlreg.selection.search import Grid
from mlreg.selection.tuning import Tuner
from mlreg.tasks.task import Counts, Task
from mlreg.views import Points, Table, View
from mlreg.workflow import loading
from mlreg.workflow.cluster import connected

BASELINE = "baseline"


@dataclass(frozen=True)
class Standing:
    """`difference` is the row's score less the first row's, and lies within `interval`."""

    name: str
    learner: str | None
    params: dict[str, Any]
    score: float
    difference: float
    interval: tuple[float, float] | None
    metrics: dict[str, float]
    folds: tuple[float, ...]
    converged: bool

    @property
    def beaten(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Comparison:
    """`standings` has the best score first, and a row for the baseline."""

    task: str
    metric: str
    seed: int
    delta: float
    scheme: str  # "10-fold cross-validation"
    data: Counts
    standings: tuple[Standing, ...]
    notes: tuple[str, ...]

    @property
    def winner(self) -> str | None:
        best, *rest = self.standings
        return best.name if all(row.beaten for row in rest) else None

    @property
    def verdict(self) -> str:
        best, *rest = self.standings
        if self.winner:
            return f"{best.name} wins: its {self.metric} is clearly better than every other's."
        level = listed(row.name for row in rest if not row.beaten)
        return f"No clear winner: these rows cannot tell {best.name} from {level}."

    def views(self, pictures: bool = True) -> Iterator[View]:
        first = self.standings[0].name
        header = ["", self.metric, f"less {first}", f"{confidence(self.delta)} interval", ""]
        rows: list[list[Any]] = [[first, self.standings[0].score, None, None, None]]
        for row in self.standings[1:]:
            interval = "{:+.3g} to {:+.3g}".format(*row.interval or (0, 0))
            judged = "worse" if row.beaten else "not clearly worse"
            rows.append([row.name, row.score, f"{row.difference:+.3g}", interval, judged])
        yield Table(f"{self.scheme.capitalize()} on {self.data.train:,} rows", header, rows)
        if pictures:
            folds = np.arange(1.0, len(self.standings[0].folds) + 1)
            series = {row.name: (folds, np.array(row.folds)) for row in self.standings}
            yield Points("Each fold", "fold", self.metric, series)

    def to_json(self) -> dict[str, Any]:
        counts = {k: getattr(self.data, k) for k in ("rows", "train", "test", "dropped")}
        about = {k: getattr(self, k) for k in ("task", "metric", "seed", "delta", "scheme")}
        whole: dict[str, Any] = json_safe(
            about
            | {
                "data": counts | {"found": self.data.found, "notes": self.notes},
                "winner": self.winner,
            }
            | {"verdict": self.verdict, "standings": [asdict(row) for row in self.standings]}
        )
        return whole


def compare(
    learners: Sequence[str | Learner[Any, Any]],
    data: Source = None,
    *,
    cv: int = 10,
    repeats: int = 1,
    tune: bool = False,
    criterion: Criterion | str | None = None,
    grid: Grid | None = None,
    **named: Any,
) -> Comparison:
    """Cross-validate learners on shared folds: `compare(["svm", "perceptron"], "wdbc")`.

    The options are those of `run`, but no rows are held out unless asked. A name in `grid` starts
    with a learner's id or its position from 1, as in "svm.C".
    """
    if isinstance(learners, str) or not learners:
        raise InputError("compare takes a list of learners, then the data.")
    cv, repeats = whole_number("cv", cv, 2), whole_number("repeats", repeats, 1, 100)
    given = [as_learner(each) for each in learners]
    names = _names(given)
    tuners = [
        Tuner.of(each, tune, criterion, own, named.get("metric"))
        for each, own in zip(given, settings_by_learner(grid or {}, given), strict=True)
    ]
    request = loading.request(given, data, None, loading.whole_unless_asked(named))
    options = request.options
    with limited_to(options.jobs), connected(options.scheduler):
        with doing("Reading"):
            task = loading.task(given, request)
            ways = [tuple(loading.prepared_for(each, options).items()) for each in given]
            splits = {ways[0]: task.load(request)}
            for other in set(ways) - {ways[0]}:
                splits[other] = task.load(request.changed(**dict(other)))
        samples = {
            s: loading.sample_of(split, options, comparing=True) for s, split in splits.items()
        }
        candidates = [
            Candidate(loading.seeded(each, named, options), tuner, samples[s])
            for each, tuner, s in zip(given, tuners, ways, strict=True)
        ]
        sample, counts = samples[ways[0]], splits[ways[0]].counts
        if not task.metric:
            raise InputError(f"The task {task.id} has no score to compare learners by.")
        if sample.data.baseline() is not None:  # first, so that it wins a tie
            candidates, names = [Candidate(None, None, sample), *candidates], [BASELINE, *names]
        cuts = sample.folds(cv, repeats)
        with doing("Comparing", options.max_seconds or math.inf):
            scores = cross_validated(candidates, cuts)
    if len(scores[0]) < len(cuts):
        raise InputError(
            f"The time limit left room for {len(scores[0])} of {len(cuts)} folds. Allow more time, "
            "or use fewer rows."
        )

    metric = cast(Task, sample.data).deciding(scores[0][0].metrics)
    if lacking := [
        n for n, each in zip(names, scores, strict=True) if metric not in each[0].metrics
    ]:
        raise InputError(f"{lacking[0]} gives no {metric.removeprefix('log_')} to be compared by.")
    values = np.array([[score.metrics[metric] for score in each] for each in scores])
    defined = ~np.isnan(values).all(axis=0)  # a fold with no positive row has no AUC
    if np.isnan(values := values[:, defined]).any() or defined.sum() < max(2, len(cuts) / 2):
        raise InputError(f"The {metric} is undefined in a fold. Ask for fewer folds with --cv.")
    means = [pooled(each, sample, cuts) for each in scores]
    sign = -1 if sample.data.higher_is_better else 1
    order = sorted(range(len(names)), key=lambda k: float(f"{sign * means[k][metric]:.12g}"))
    overlap = float(np.mean([len(cut.test) / len(cut.train) for cut in cuts]))
    delta = options.delta / max(1, math.comb(len(names), 2))  # the best is known only afterwards

    def standing(k: int) -> Standing:
        learner, gap = candidates[k].learner, means[k][metric] - means[order[0]][metric]
        width = half_width(
            values[k] - values[order[0]], overlap, min(cv, int(defined.sum())), delta
        )
        return Standing(
            name=names[k],
            learner=learner.id if learner else None,
            params=learner.params() if learner else {},
            score=means[k][metric],
            difference=gap,
            interval=None if k == order[0] else (gap - width, gap + width),
            metrics=means[k],
            folds=tuple(values[k].tolist()),
            converged=all(score.converged for score in scores[k]),
        )

    standings = tuple(map(standing, order))
    notes = [*counts.notes, _METHOD]
    if sample.data.metric != task.metric and options.metric is None:
        notes.append(
            f"The classes are uneven, so the {metric} decides. --metric {task.metric} overrules that."
        )
    if any(tuners):
        notes.append("Settings were tuned anew inside each fold.")
    if stalled := [row.name for row in standings if not row.converged]:
        notes.append(f"Did not converge in every fold: {listed(stalled)}.")
    times = f", {repeats} times" if len(cuts) > cv else ""
    scheme = f"{cv}-fold {'forward ' if sample.ordered else 'cross-'}validation{times}"
    return Comparison(
        task.id, metric, options.seed, options.delta, scheme, counts, standings, tuple(notes)
    )


_METHOD = (
    "The intervals are widened for the folds' shared training rows and for the number of pairs. "
    "They are approximate, and no certificate."
)


def half_width(differences: Floats, overlap: float, folds: int, delta: float) -> float:
    """Nadeau and Bengio's corrected t interval. `overlap` is a fold's scored rows per fitted row.

    Repeats reuse the same rows, so they add no degrees of freedom.
    """
    from scipy.special import stdtrit

    spread = float(differences.std(ddof=1))
    if differences.any() and spread <= 1e-9 * np.abs(differences).max():
        return 0.0 if 2.0 ** (1 - folds) <= delta else math.inf  # only a sign test is left
    quantile = -float(stdtrit(folds - 1, delta / 2))
    return quantile * spread * math.sqrt(1 / len(differences) + overlap)


def settings_by_learner(
    settings: Grid, learners: Sequence[Learner[Any, Any]]
) -> list[dict[str, Any]]:
    """Each learner's share of settings named "svm.C" or, by position, "2.C"."""
    shares: list[dict[str, Any]] = [{} for _ in learners]
    for path, value in settings.items():
        whom, _, name = path.partition(".")
        owners = [k for k, each in enumerate(learners) if whom.lower() in (each.id, str(k + 1))]
        if not (owners and name):
            known = (f"{each.id}.{name}" for each in learners for name in each.params())
            raise unknown("setting", path, known)
        for k in owners:
            shares[k][name] = value
    return shares


def _names(learners: Sequence[Learner[Any, Any]]) -> list[str]:
    """The ids, with the settings that tell two of one id apart."""
    names = []
    for learner in learners:
        rivals = [other.params() for other in learners if other.id == learner.id]
        own = [
            f"{name}={format_value(value)}"
            for name, value in learner.params().items()
            if any(other.get(name, value) != value for other in rivals)
        ]
        names.append(f"{learner.id} ({' '.join(own)})" if own else learner.id)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{twice[0]} is there twice with the same settings. Change one by its position, as in "
            "--set 2.NAME=VALUE."
        )
    return names
