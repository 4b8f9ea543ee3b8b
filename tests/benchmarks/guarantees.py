"""Prints the table of docs/bounds.md: each risk bound beside the error of the model it certifies."""

import statistics
import sys
from pathlib import Path

import mlreg

SEEDS = range(5)
SPAM = Path(__file__).parents[3] / "shared" / "data" / "spam.csv"
FRESH = mlreg.get("twonorm", rows=100_000, seed=len(SEEDS))

LEARNERS = {
    "linear": {"learner": mlreg.get("svm", kernel="linear"), "tune": True},
    "Gaussian": {"learner": "svm"},
    "Gaussian, C=0.002": {"learner": mlreg.get("svm", C=0.002)},
    "perceptron": {"learner": "perceptron"},
}
HELD_OUT = ["clopper-pearson", "kl-bound", "bernstein", "hoeffding", "per-class"]
KERNELS = ["pac-bayes", "compression", "margin-bound", "rademacher"]
FLAT = ["covering", "massart", "finite-class", "vc-agnostic", "vc-realizable"]
ROWS = [
    *((id, "Gaussian") for id in [*HELD_OUT, "conformal-bound", "pick-to-learn-bound"]),
    ("online-to-batch", "perceptron"),
    *((id, learner) for id in KERNELS for learner in ("linear", "Gaussian")),
    *((id, "linear") for id in FLAT),
    ("stability", "Gaussian, C=0.002"),
]
COLUMNS = {
    "wdbc, none held out": lambda seed: {"data": "wdbc", "holdout": 0},
    "wdbc": lambda seed: {"data": "wdbc"},
    "digits": lambda seed: {"data": "digits"},
    "spam": lambda seed: {"data": SPAM, "target": "spam", "drop": ["train"]},
    "twonorm": lambda seed: {"data": mlreg.get("twonorm", rows=2000, seed=seed)},
}


def measured(id, learner, column, seed):
    """The limit, and what it limits as measured on rows that the model never saw."""
    named = {"holdout": 0.25, "independent": True} | LEARNERS[learner] | COLUMNS[column](seed)
    result = mlreg.run(named.pop("learner"), named.pop("data"), certify=id, seed=seed, **named)
    [limit] = [each.limit for each in result.certificates if each.id == id]
    if limit is None or not named["holdout"]:
        return limit, None
    return limit, result.truths(FRESH if column == "twonorm" else None)[id]


def cell(id, learner, column):
    if column == "spam" and not SPAM.exists():
        return "no file"
    limits, errors = zip(*(measured(id, learner, column, seed) for seed in SEEDS), strict=True)
    if None in limits:
        return "–"
    error = "" if None in errors else f" ({statistics.median(errors):.3f})"
    return f"{statistics.median(limits):.3f}{error}"


if __name__ == "__main__":
    print(f"| Bound | Model | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for id, learner in ROWS:
        if any(word in id for word in sys.argv[1:] or [""]):
            cells = " | ".join(cell(id, learner, column) for column in COLUMNS)
            print(f"| `{id}` | {learner} | {cells} |", flush=True)
