"""Rows that equal a training row, by chance or as copies."""

from dataclasses import replace
from typing import Any

import numpy as np

from mlreg.arrays import Array, Floats, is_sparse
from mlreg.task import Sampling


def allowed_for(sampling: Sampling, train: Floats, test: Floats, notes: list[str]) -> Sampling:
    """With an assumption if the twins may be chance, and with a fault if they are too many.

    An independent held-out row finds a twin among the training rows about as often as a training
    row does among the others. The margin is some four standard errors of the difference.
    """
    own = _hashes(train)
    if not (twins := int(np.isin(_hashes(test), own).sum())):
        return sampling
    counted = f"Held-out rows identical to a training row: {twins:,}."
    usual = 1 - np.count_nonzero(np.unique(own, return_counts=True)[1] == 1) / len(train)
    if twins / len(test) - usual > 2 * np.sqrt(1 / len(train) + 1 / len(test)):
        notes.append(f"{counted} That is too many for chance. Remove them, or use --group.")
        return replace(
            sampling, fault=sampling.fault or "held-out rows are copies of training rows"
        )
    notes.append(
        f"{counted} That may be chance. If they are copies, the guarantee is too hopeful: mark "
        "them with --group."
    )
    chance = f"The {twins:,} held-out rows that equal a training row do so by chance."
    return replace(sampling, assumes=(*sampling.assumes, chance))


def repeats(X: Floats) -> int:
    """How many rows equal an earlier one."""
    return len(X) - len(np.unique(_hashes(X)))


def _hashes(X: Floats) -> Array:
    odd = np.random.default_rng(0).integers(0, 2**63, X.shape[1], np.uint64) * np.uint64(2) + 1
    if is_sparse(X):
        rows: Any = X
        own = (rows.data + 0.0).view(np.uint64)
        sums = np.r_[np.uint64(0), np.cumsum((own ^ (own >> np.uint64(32))) * odd[rows.indices])]
        return np.asarray(np.diff(sums[rows.indptr]))
    bits = (X + 0.0).view(np.uint64)  # -0 and 0 are one value
    mixed: Array = (bits ^ (bits >> np.uint64(32))) @ odd
    return mixed
