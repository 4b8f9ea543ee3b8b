"""The one way that data takes: source, split, preparation, tuning, fit, scores and certificates."""

import math
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from mlreg import loading, streaming
from mlreg.arranging import Arrangement
from mlreg.certificates import Certificate
from mlreg.certifying import certificates
from mlreg.criterion import Criterion
from mlreg.errors import InputError, NotApplicable, counted
from mlreg.evidence import Run
from mlreg.protocols import Bound, Learner, Plan
from mlreg.registry import as_learner, installed
from mlreg.result import Result, strict
from mlreg.runtime.cluster import connected
from mlreg.runtime.progress import announce, doing
from mlreg.runtime.threads import limited_to
from mlreg.sample import Cut, Sample
from mlreg.search import Grid
from mlreg.settings import whole_number
from mlreg.tables.sources import Source
from mlreg.task import Preparation
from mlreg.tuning import Tuner
from mlreg.validation import Entrant, cross_validated, pooled

_TUNING_SHARE = 0.75  # of a time limit, so that the final fit has time too
_TUNED = (
    "Standard errors, limits and p-values take the settings as given, and these were chosen on the "
    "same rows. For a test, set them beforehand."
)


def run(
    learner: str | Learner[Any, Any],
    data: Source = None,
    *,
    test: Source = None,
    tune: bool = False,
    criterion: Criterion | str | None = None,
    grid: Grid | None = None,
    cv: int | None = None,
    certify: str | None = None,
    stream: bool = False,
    resume: Result | streaming.Path | None = None,
    checkpoint: streaming.Path | None = None,
    **named: Any,
) -> Result:
    """Fit, score and certify: `run("svm", "wdbc.csv", target="diagnosis", tune=True)`.

    `data` is a path, a pandas or polars frame, or a data set's name; without it, the learner's own
    example is used. The other arguments are the options of `mlreg run`, and the task's roles. `tune`
    searches every setting that is at its default; `grid` gives values to try by name. `certify` names a
    risk bound, and the run arranges what that needs. `stream` learns in batches, and `resume` does so
    from a saved model; both keep `checkpoint` up to date.
    """
    given = as_learner(learner)
    request = loading.request([given], data, test, named, estimates=True)
    options = request.options
    given = loading.seeded(given, named, options)
    if stream or resume is not None:
        if tune or criterion or grid or cv or certify or options.scheduler:
            raise InputError(
                "A stream is read once, so it takes no tuning, --cv, --certify or --scheduler."
            )
        with limited_to(options.jobs):
            return streaming.learn(given, loading.planned(request, Plan(given)), resume, checkpoint)
    if checkpoint is not None:
        raise InputError("A checkpoint is for a stream. Give stream=True, or save the result.")
    arrangement = Arrangement.of(given, certify)
    request = loading.planned(request, arrangement.plan)
    tuner = Tuner.of(given, tune, criterion, grid or {})
    seconds = options.max_seconds or math.inf

    with limited_to(options.jobs), connected(options.scheduler):
        with doing("Reading"):
            task = loading.task([given], request)
            split = task.load(request)
            if request.complete and tuner and not tuner.reports_errors(given, split.train):
                split = task.load(request.changed(complete=False))
        sample = split.sample or Sample(split.train)
        cuts = () if cv is None else sample.folds(whole_number("cv", cv, 2))
        entrant = arrangement.entrant(given, tuner if cuts else None, sample)
        with doing(f"Fitting {given.id}", seconds):
            with doing(f"Tuning {given.id}", _TUNING_SHARE * seconds) if tuner else nullcontext():
                fitted, tuning, choice = arrangement.chosen(given, tuner, split, options.delta)
            announce(None)
            model = fitted.fit(split.train)
            validated, notes = _validated(entrant, cuts)
        notes += arrangement.notes(given)
        if tuner and not tuning:
            notes.append("There was nothing to tune: no setting has several values to try.")
        with doing("Scoring and certifying"):
            made = Run(
                fitted, model, split.train, split.test, split.sampling, options.delta, **choice
            )
            summary = _summary(made)
            notes += model.cautions(summary)
            if "standard_errors" in summary and tuning:
                notes.append(_TUNED)
            result = Result(
                learner=fitted,
                task=task.id,
                seed=options.seed,
                model=model,
                preparation=split.preparation or Preparation(),
                data=replace(split.counts, notes=(*split.counts.notes, *notes)),
                facts=strict(split.train.facts()),
                metrics=_metrics(made, validated),
                summary=summary,
                certificates=certificates(made, installed().all(Bound), arrangement.bound),
                tuning=tuning,
            )
    return result._of(split, made)


def certify(run: Run) -> tuple[Certificate, ...]:
    """What every installed bound has to say about a fit: `certify(Run(learner, model, train))`."""
    return certificates(run, installed().all(Bound))


def _validated(entrant: Entrant, cuts: Sequence[Cut]) -> tuple[dict[str, float], list[str]]:
    if not cuts:
        return {}, []
    with doing("Cross-validating"):
        [scores] = cross_validated([entrant], cuts)
    if len(scores) < len(cuts):
        return {}, ["The time limit left no room for cross-validation."]
    nested = ", with tuning inside each" if entrant.tuner else ""
    notes = [f"cv is an estimate from {len(cuts):,} folds of the training rows{nested}."]
    if stalled := sum(not score.converged for score in scores):
        notes.append(f"The fit did not converge in {counted(stalled, 'fold')}.")
    return pooled(scores, entrant.sample, cuts), notes


def _metrics(run: Run, validated: dict[str, float]) -> dict[str, dict[str, float]]:
    """The baseline is fitted to the training rows and scored where the model is."""
    baseline = run.train.baseline()
    scored = run.train if run.test is None else run.test
    return {
        "train": run.train.metrics(run.model),
        "test": {} if run.test is None else run.test.metrics(run.model),
        "cv": validated,
        "baseline": {} if baseline is None else scored.metrics(baseline),
    }


def _summary(run: Run) -> dict[str, Any]:
    figures = {}
    with suppress(NotApplicable):
        if run.objectives:
            figures = {"objective": run.objectives.primal, "dual_objective": run.objectives.dual}
    summary: dict[str, Any] = strict(figures | run.model.summary(run.train))
    return summary
