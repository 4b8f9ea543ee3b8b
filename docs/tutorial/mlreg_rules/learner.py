"""Sequential covering: grow one rule, remove the rows that it matches, and repeat."""

import math
from typing import Annotated

import numpy as np

import mlreg
from mlreg import Classification, Floats, Ints, Out, Setting
from mlreg_plugins.toolkit import out_of_time
from mlreg_rules.model import Rule, RuleList

_CUTS = 32  # thresholds to try on each column


class SequentialCovering(mlreg.Learner[Classification, RuleList], id="sequential-covering"):
    """Sequential covering: an ordered list of if-then rules.

    A rule gains one condition at a time, each the best by FOIL's gain for one class.
    """

    theorem = "Each rule removes at least min_rows rows, so n rows give at most n/min_rows rules."
    formula = r"\text{gain} = p \left( \ln \frac{p}{t} - \ln \frac{P}{T} \right)"
    example = "penguins"

    max_rules: Annotated[int, Setting("Most rules", least=1, search=(2, 5, 10, 20))] = 10
    max_conditions: Annotated[int, Setting("Most conditions in a rule", least=1)] = 3
    min_rows: Annotated[int, Setting("Fewest rows that a rule may match", least=1)] = 5

    def fit(self, data: Classification) -> RuleList:
        data.require_two_classes()
        cuts = np.quantile(data.X, np.linspace(0, 1, _CUTS), axis=0, method="lower").T
        bins = np.column_stack([*map(np.searchsorted, cuts, data.X.T)])
        left, rules, counts, in_time = np.arange(len(data)), list[Rule](), [], True
        while in_time and len(rules) < self.max_rules:
            rule, rows = self._grow(data, cuts, bins, left)
            if len(rows) == len(left):
                break
            rules.append(rule)
            counts.append(np.bincount(data.y[rows], minlength=len(data.classes)))
            left = np.setdiff1d(left, rows)
            in_time = mlreg.proceed(len(rules) / self.max_rules)
        smoothed = np.array([*counts, np.bincount(data.y[left], minlength=len(data.classes))]) + 1
        return RuleList(
            columns=data.columns,
            classes=data.classes,
            rules=tuple(rules),
            shares=smoothed / smoothed.sum(axis=1, keepdims=True),
            converged=in_time,
            notes=() if in_time else (out_of_time("rules may be missing"),),
        )

    def _grow(
        self, data: Classification, cuts: Floats, bins: Ints, rows: Ints
    ) -> tuple[Rule, Ints]:
        """The rule, and those of the rows that it matches."""
        low, high, label = np.full(data.width, -np.inf), np.full(data.width, np.inf), -1
        for _ in range(self.max_conditions):
            counts = np.zeros((data.width, len(data.classes), _CUTS))
            count_rows(bins, data.y, rows, counts)
            j, cut, above, label = best_condition(counts, label, self.min_rows)
            if j < 0:
                break
            (low if above else high)[j] = cuts[j, cut]
            rows = rows[(bins[rows, j] > cut) == above]
        return Rule(low=low, high=high), rows


@mlreg.jit
def count_rows(bins: Ints, y: Ints, rows: Ints, counts: Out[Floats]) -> None:
    for i in rows:
        for j in range(bins.shape[1]):
            counts[j, y[i], bins[i, j]] += 1


@mlreg.jit
def best_condition(counts: Floats, label: int, least: int) -> tuple[int, int, bool, int]:
    """Its column (−1 if none gains), cut, side and class. A `label` of −1 allows any class."""
    best, most = (-1, 0, False, label), 1e-9
    for j in range(len(counts)):
        sizes = counts[j].sum(axis=0).cumsum()
        for k in range(counts.shape[1]):
            hits = counts[j, k].cumsum()
            for cut in range(len(hits) if label < 0 or label == k else 0):
                for above in False, True:
                    p = hits[-1] - hits[cut] if above else hits[cut]
                    t = sizes[-1] - sizes[cut] if above else sizes[cut]
                    if p > 0 and t >= least:
                        gain = p * math.log(p * sizes[-1] / (t * hits[-1]))
                        if gain > most:
                            best, most = (j, cut, above, k), gain
    return best
