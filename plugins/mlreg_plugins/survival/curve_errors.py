"""The errors of a product-limit curve whose rows come in clusters, or have sampling weights."""

import numpy as np

from mlreg import Floats, RiskSets, Survival
from mlreg_plugins.survival.linear_model import Z95
from mlreg_plugins.toolkit import ErrorEstimate, standard_errors


def jackknifed(
    data: Survival, sets: RiskSets, form: standard_errors.Form, reason: str
) -> tuple[Floats, ErrorEstimate]:
    """The variance of ln S at each slot, as the sum of the squares of each cluster's pull on it.

    A pull is c − y·A, where A is a running sum over the slots, y the cluster's weight at risk, and c
    changes only when one of its rows enters or leaves. So three running totals give every sum.
    """
    weights, events, left = np.ones(len(data)), *sets.fates(data.weights)
    weights = weights if data.weights is None else data.weights
    if form == "robust" and standard_errors.are_counts(weights):  # a row's copies pull apart
        return sets.running(events / left / (left + events)), ErrorEstimate(
            form=form, freedoms=np.zeros(0)
        )
    clusters = data.units if form == "clustered" else np.arange(len(data))
    inverse = np.divide(1, left, np.zeros(len(left)), where=left > 0)
    A = sets.running(events / (left + events) * inverse)
    rows = np.flatnonzero(sets.leave > sets.enter)
    enter, last, w = sets.enter[rows], sets.leave[rows] - 1, weights[rows]
    before = np.where(enter > sets.starts[sets.stratum[rows]], A[enter - 1], 0)
    slots, owners = np.r_[enter, last], np.tile((clusters + len(data) * sets.stratum)[rows], 2)
    order = np.lexsort([slots, owners])
    changes = np.array(
        [np.r_[w * before, w * (data.event[rows] * inverse[last] - A[last])], np.r_[w, -w]]
    )
    changes, owners = changes[:, order], owners[order]
    totals, starts = changes.cumsum(axis=1), np.searchsorted(owners, owners)
    c, y = totals - (totals - changes)[:, starts]
    was_c, was_y = c - changes[0], y - changes[1]
    steps = c * c - was_c * was_c, c * y - was_c * was_y, y * y - was_y * was_y
    cc, cy, yy = (
        sets.running(np.bincount(slots[order], each, len(sets)).astype(np.float64))
        for each in steps
    )
    sizes = np.array(
        [len(np.unique(clusters[sets.stratum == k])) for k in range(len(sets.starts) - 1)]
    )
    widened = (sizes / np.maximum(sizes - 1, 0) * (_reach(sizes - 1) / Z95) ** 2)[sets.owners]
    count = int(clusters.max()) + 1 if form == "clustered" else 0
    inference = ErrorEstimate(
        form=form,
        reason=data.clustered_by if count else reason,
        clusters=count,
        freedoms=np.zeros(0),
    )
    return (cc - 2 * A * cy + A * A * yy).clip(0) * widened, inference


def _reach(freedom: Floats) -> Floats:
    """In standard errors, of 95% limits. Few clusters make them wider."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.maximum(freedom, 1), 0.975))
