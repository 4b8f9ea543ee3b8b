"""Rows that equal a training row, by chance or as copies."""

from dataclasses import replace
from typing import Any

import numpy as np

from mlreg.arrays import Array, Bools, Floats, is_sparse
from mlreg.task import Sampling

_SAMPLE = 100_000  # rows of a stream that show how often twins come by chance


def allowed_for(sampling: Sampling, train: Floats, test: Floats, notes: list[str]) -> Sampling:
    own = _hashes(train)
    return _judged(sampling, np.isin(_hashes(test), own), _twinned(own), notes, groups=True)


class Tally:
    """The same check for training rows that pass by in batches, in memory that does not grow."""

    def __init__(self, test: Floats) -> None:
        self.held = _hashes(test)
        self.sample = self.held[:0]
        self.held_met, self.sample_met = np.zeros(len(self.held), bool), np.zeros(_SAMPLE, bool)

    def add(self, train: Floats) -> None:
        own, room = _hashes(train), _SAMPLE - len(self.sample)
        self.held_met |= np.isin(self.held, own)
        self.sample = np.concatenate([self.sample, own[:room]])
        if len(own) > room:
            self.sample_met |= np.isin(self.sample, own[room:])

    def allowed_for(self, sampling: Sampling, notes: list[str]) -> Sampling:
        twinned = _twinned(self.sample) | self.sample_met[: len(self.sample)]
        return _judged(sampling, self.held_met, twinned, notes, groups=False)


def _twinned(hashes: Array) -> Bools:
    _, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[which] > 1


def _judged(
    sampling: Sampling, held: Bools, train: Bools, notes: list[str], groups: bool
) -> Sampling:
    """With an assumption if the twins may be chance, and with a fault if they are too many.

    The masks say which rows have a twin among the training rows. An independent held-out row finds one
    about as often as a training row does. The margin is some four standard errors of the difference.
    """
    if not (twins := int(held.sum())):
        return sampling
    counted = f"Held-out rows identical to a training row: {twins:,}."
    if held.mean() - train.mean() > 2 * np.sqrt(1 / len(train) + 1 / len(held)):
        notes.append(
            f"{counted} That is too many for chance. Remove them{', or use --group' * groups}."
        )
        return replace(
            sampling, fault=sampling.fault or "held-out rows are copies of training rows"
        )
    cure = "mark them with --group" if groups else "remove them"
    notes.append(
        f"{counted} That may be chance. If they are copies, the guarantee is too hopeful: {cure}."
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
