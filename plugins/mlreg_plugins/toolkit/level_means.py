"""How far to trust the mean of a category's level."""

import numpy as np

from mlreg import Array


def prior_rows(counts: Array, sums: Array, squares: float) -> float:
    """The rows of mean 0 to add to each level: the variance within levels over that between them, by
    one-way ANOVA. It takes each level's rows and sum of centred values, and their sum of squares in all.
    """
    seen = counts > 0
    rows, levels = float(counts.sum()), int(seen.sum())
    between = float((sums[seen] ** 2 / counts[seen]).sum())
    within = max(squares - between, 0) / max(rows - levels, 1)
    spread = (between - (levels - 1) * within) / max(rows - counts @ counts / rows, 1)
    return float(np.clip(within / max(spread, 1e-3 * within, 1e-300), 0.1, None))
