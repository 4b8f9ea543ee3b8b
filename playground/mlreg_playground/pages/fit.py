"""Fit: one learner on one set of data."""

import time
from collections.abc import Hashable
from typing import Any, NamedTuple

import streamlit as st

import mlreg
from mlreg import Learner, Result, Stepwise, views
from mlreg.registry import components, installed
from mlreg.render import markup
from mlreg.runtime.progress import doing
from mlreg.workflow.file_units import as_fitted
from mlreg_playground import drawing_pad, forms, link, options, show, sources, work
from mlreg_playground.pages import export, steps
from mlreg_playground.recipe import Inputs, literal, program, run_command


class _Fit(NamedTuple):
    result: Result
    views: list[views.View]
    inputs: Inputs
    key: Hashable


def page() -> None:
    with st.sidebar:
        learner, picker, inputs = _controls()
    show.html(markup.heading(learner.summary() or learner.id))
    tabs = {"result": "Result"} | (
        {"steps": "Step by step"} if isinstance(learner, Stepwise) else {}
    )
    tabs |= {"theory": "How it works", "code": "Code and files"}
    tab = link.tab("Tab", "tab", tabs, lambda _: link.forget("step", "follow"))
    if tab == "theory":
        show.theory(type(learner))
    elif tab == "result" and picker.source == "drawn":
        _drawn(learner, picker, inputs)
    elif inputs is None:
        show.html(markup.statement(sources.NO_DATA))
    elif tab == "result":
        _result(_fit(learner, inputs))
    elif tab == "steps":
        fit = _fit(learner, inputs)
        steps.section(fit.result, inputs, fit.key)
    else:
        _code(learner, _fit(learner, inputs))


def _controls() -> tuple[Learner[Any, Any], sources.Picker, Inputs | None]:
    def changed(id: str) -> None:
        new = installed().find(id, Learner)
        link.forget("set", "step", "follow", *(["tab"] if not issubclass(new, Stepwise) else []))
        sources.follow(old or new, new)

    old = None
    st.header("Learner")
    every = components(Learner)
    old = cls = forms.one_of(
        "Learner", "learner", every, None, changed, label_visibility="collapsed"
    )
    learner = forms.settings(cls(), "set", fold=True)
    picker = sources.Picker(cls, cls.tasks(), own_pad=True)
    inputs = picker.inputs(
        lambda: (
            options.tuning()
            | options.certifying()
            | options.explaining()
            | options.folds(None)
            | options.time_limit()
        ),
        test=True,
    )
    forms.exactness()
    return learner, picker, inputs


def _fit(learner: Learner[Any, Any], inputs: Inputs) -> _Fit:
    key = (literal(learner), *inputs.key)

    def fit() -> _Fit:
        started = time.monotonic()
        result = mlreg.run(learner, **inputs.arguments())
        # The playground's time limit belongs in a recipe only if it may have cut the work short.
        quick = time.monotonic() - started < inputs.options["max_seconds"] / 2
        given = inputs.without("max_seconds") if quick else inputs
        with doing("Drawing"):
            return _Fit(result, list(result.views()), given, key)

    return work.done(("fit", key), fit, work.allowance(inputs))


def _result(fit: _Fit) -> None:
    picture = show.main_picture(fit.views)
    rest = [view for view in fit.views if view is not picture]
    left, right = show.halves()
    with left:
        if picture:
            show.view(picture, 490)
        if rest:
            show.view(rest.pop(0))
    with right:
        _verdict(fit)
    show.grid(rest)


def _verdict(fit: _Fit) -> None:
    result, warning = fit.result, markup.Html()
    if any(each.kind == "risk" and each.limit is not None for each in result.certificates):
        # Sliders invite the very thing that a held-out guarantee assumes was not done.
        tried = st.session_state.setdefault("tried", {}).setdefault(
            Inputs(fit.inputs.data).key, set()
        )
        tried.add(fit.key)
        if len(tried) > 1:
            warning = markup.caption(
                f"You have seen {len(tried)} fits to this data. If you keep one for its held-out "
                "score, its guarantee no longer applies. The option tune chooses without looking."
            )
    show.html(markup.cards(result.certificates), warning)
    show.html(markup.fitted(result))
    show.html(markup.notes(result.notes))


def _drawn(learner: Learner[Any, Any], picker: sources.Picker, inputs: Inputs | None) -> None:
    """The pad stays in place whether or not its points can be fitted."""
    left, right = show.halves()
    shown: list[views.View] = []
    model = None
    with right, show.guarded():
        if inputs is not None:
            fit = _fit(learner, inputs)
            shown, model = fit.views, as_fitted(fit.result.model)
            _verdict(fit)
    with left:
        drawing_pad.draw(picker.tasks[0], model, show.main_picture(shown))
    show.grid(shown)


def _code(learner: Learner[Any, Any], fit: _Fit) -> None:
    result, inputs = fit.result, fit.inputs
    command = run_command(learner, inputs)
    uses = "for certificate in result.certificates:", "    print(certificate.claim)"
    code = program("result", "run", [literal(learner), *inputs.in_python()], *uses)
    files: dict[str, export.File] = {}
    if all(certificate.status != "violated" for certificate in result.certificates):
        files["Model"] = f"{learner.id}.mlreg", result.save
        files["Predictions"] = f"predictions{result.preparation.suffix}", result.save_predictions
    files["Report"] = export.report_file(result, command)
    export.section(command, code, inputs, fit.key, files)
