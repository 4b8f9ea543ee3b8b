"""A small run of every learner on each of its tasks, and of the forms that save other records."""

import csv
import io
from pathlib import Path

import numpy as np
import soundfile

import mlreg
from mlreg.base.record import json_safe
from mlreg.base.settings import declared
from mlreg.registry import installed
from mlreg.workflow.loading import example

HERE = Path(__file__).parent
_ROWS = 80
_SMALLER = {"draws": 200, "warmup": 100, "n_estimators": 3, "games": 300, "runs": 5, "rounds": 50}
_SMALLER |= {"taps": 16, "hidden_layer_sizes": (4,), "budget": 12}
_FEWER = {"nystrom": {"n_components": 10}, "random-features": {"n_components": 10}}
_FORMULA = "sqrt(progression) ~ ns(age) + poly(bmi, 2) * C(sex, ref=2) + offset(log(bp))"
_FORMS = {
    "svm.linear": ("classification", {"kernel": "linear", "probability": True}, {}),
    "svm.tuned": ("classification", {}, {"grid": {"C": [1, 10]}, "data": "penguins"}),
    "svm.required": ("classification", {}, {"require": "recall=0.5"}),
    "lda.declining": ("classification", {}, {"require": "error=0.4", "data": "wdbc"}),
    "conformal.ordered": ("regression", {}, {"ordered": True, "data": "wave"}),
    "sgd.streamed": ("classification", {}, {"stream": True}),
    "logistic.text": ("classification", {}, {"text": ["island"], "data": "penguins"}),
    "glm.formula": ("regression", {}, {"data": "diabetes", "formula": _FORMULA}),
    "kaplan-meier.intervals": ("survival", {}, {"data": "bearings"}),
    "cox.competing": ("survival", {}, {"data": "relapses", "event_value": "relapse"}),
    "variational.regression": ("target", {}, {"data": "diabetes"}),
    "td-self-play.network": ("self-play", {"memory": "network"}, {}),
    **{
        f"ridge.{basis}": ("regression", {"basis": f"{basis}-basis"}, {"data": "wave"})
        for basis in ("polynomial", "piecewise", "spline", "wavelet")
    },
}


def built_in(kind):
    return [c for c in installed().all(kind) if installed().plugin_of(c.id).package == "mlreg"]


CASES = {
    f"{cls.id}.{task}": (task, {}, {}) for cls in built_in(mlreg.Learner) for task in cls.task_ids()
} | _FORMS


def run(case):
    """The result, and the data set that it came from."""
    task, settings, options = CASES[case]
    cls, options = installed().find(case.split(".")[0], mlreg.Learner), dict(options)
    smaller = {
        k: v
        for k, v in _SMALLER.items()
        if k in declared(cls) and (k, task) != ("taps", "regression")
    }
    learner = mlreg.get(cls.id, **smaller | _FEWER.get(cls.id, {}) | settings)
    name = options.pop("data", None) or example(cls, task)
    source = dataset = name and mlreg.get(name)
    if issubclass(kind := installed().find(task, mlreg.Task), mlreg.Rows):
        table, roles = dataset.table(), dataset.roles()
        source = table.take(
            np.arange(0, len(table), 1 if task == "sequences" else len(table) // _ROWS or 1)
        )
        features = [
            c for c in table.columns if c not in [*roles.values(), *options.get("text", ())]
        ]
        chosen = {} if "formula" in options else {"features": features[:4]}
        options = chosen | {r.name: roles.get(r.name) for r in kind.roles} | options
    return mlreg.run(learner, source, task=task, **options), dataset


def first_rows(dataset):
    """As the text of a CSV file. A game has no data set, and is asked about positions."""
    if not dataset:
        return "moves\n-\n1 5 2\n"
    table, text = dataset.table(), io.StringIO()
    rows = ([c.text(row) for c in table.columns.values()] for row in range(min(len(table), 30)))
    csv.writer(text, lineterminator="\n").writerows([[*table.columns], *rows])
    return text.getvalue()


def predicted(result, rows, folder, **options):
    """Each output column for these rows of CSV or, for a model of sound, for two tones."""
    if result.task == "recording":
        tones = np.sin(np.arange(2000)[:, None] * [0.05, 0.07]) / 20
        soundfile.write(path := folder / "new.wav", tones, result.preparation.rate, "DOUBLE")
        return {"prediction": json_safe(result.predict(path).ravel()[::100])}
    (path := folder / "new.csv").write_text(rows, encoding="utf-8")
    [batch] = result.predictions(path, **options)
    return json_safe(batch.columns)
