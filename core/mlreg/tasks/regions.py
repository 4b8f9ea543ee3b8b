"""The picture of a classifier: its regions on a plane through the rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from mlreg.arrays import Floats, Ints
from mlreg.model import Classifier
from mlreg.views import HeatMap, Lines, Series

_GRID = 128
_SHOWN = 2_000  # rows; more are thinned, for the picture only


def regions(
    X: Floats,
    model: Classifier,
    levels: Sequence[float],
    groups: Mapping[str, Ints],
    marked: Mapping[str, Ints],
) -> HeatMap:
    """Two columns are shown in the file's units; more, on their first two principal axes."""
    step, columns = -(-len(X) // _SHOWN), model.columns
    title = "Decision regions"
    if X.shape[1] <= 2:
        x, y = [*columns.names, ""][:2]
        origin = -columns.shift / columns.scale
        axes = np.eye(2, X.shape[1]) / columns.scale
        onto = np.eye(2, X.shape[1]) * columns.scale
    else:
        title += " on the plane of the two main axes"
        x, y = "first principal axis", "second principal axis"
        origin = X[::step].mean(axis=0)
        axes = onto = np.linalg.svd(X[::step] - origin, full_matrices=False)[2][:2]
    if step > 1:
        title += f" (1 row in {step} shown)"

    def placed(rows: Mapping[str, Ints]) -> Series:
        shown = {name: (X[own[own % step == 0]] - origin) @ onto.T for name, own in rows.items()}
        return {name: (at[:, 0], at[:, 1]) for name, at in shown.items()}

    xs, ys = (_span(values) for values in ((X[::step] - origin) @ onto.T).T)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    scores, classes = model.scores(origin + grid @ axes), list(map(str, model.classes))
    picture = partial(HeatMap, title, x, y, xs, ys, points=placed(groups), marked=placed(marked))
    if scores.ndim == 1:
        return picture(scores.reshape(_GRID, _GRID), levels, sides=classes)
    return picture(model.choice(scores).reshape(_GRID, _GRID).astype(np.float64), names=classes)


def confidence(X: Floats, model: Classifier, groups: Mapping[str, Ints]) -> Lines:
    """For each class, how its rows' scores are spread. With several scores, that of the class itself."""
    scores, shares, series = model.scores(X), np.linspace(0, 1, 101), {}
    for k, (name, rows) in enumerate(groups.items()):
        if len(rows) and k < 12:
            series[name] = (
                np.quantile(scores[rows] if scores.ndim == 1 else scores[rows, k], shares),
                shares,
            )
    return Lines("Scores by class", "score", "share of its rows at or below", series)


def _span(values: Floats) -> Floats:
    pad = float(np.ptp(values)) / 20 or 1.0
    return np.linspace(values.min() - pad, values.max() + pad, _GRID, dtype=np.float64)
