"""Prints the table of docs/performance.md. Arguments pick rows by a word of their names."""

import platform
import sys
from importlib.metadata import PackageNotFoundError, version

import boosting
import components
import foundation
import graphs
import growth
import honesty
import inference
import kernel_machines
import linear
import probabilistic
import processes
import reading
import requirements
import scale
import selection
import signals
import smoothers
import studies
import survival
import trees
import whole_runs

import playground
from mlreg.runtime.threads import cores


def versions(*packages):
    for package in packages:
        try:
            yield f"{package} {version(package)}"
        except PackageNotFoundError:
            yield f"no {package}"


if __name__ == "__main__":
    peers = "skglm", "statsmodels", "pygam", "python-crfsuite", "PyMaxflow"
    peers += "lifelines", "scikit-survival", "padasip", "hmmlearn", "mapie"
    peers += "lightgbm", "xgboost-cpu", "catboost", "chimeraboost", "glum", "statsforecast"
    used = ", ".join(versions("numpy", "numba", "scikit-learn", "scikit-learn-intelex", *peers))
    print(f"{cores()} cores, {platform.machine()}, Python {platform.python_version()}, {used}\n")
    print("| Work | mlreg | Peer | Ratio | Target | Accuracy |\n|---|---|---|---|---|---|")
    rows = [
        *foundation.ROWS,
        *selection.ROWS,
        *linear.ROWS,
        *smoothers.ROWS,
        *kernel_machines.ROWS,
        *components.ROWS,
        *graphs.ROWS,
        *inference.ROWS,
        *survival.ROWS,
        *signals.ROWS,
        *studies.ROWS,
        *trees.ROWS,
        *boosting.ROWS,
        *probabilistic.ROWS,
        *scale.ROWS,
        *growth.ROWS,
        *reading.ROWS,
        *honesty.ROWS,
        *requirements.ROWS,
        *processes.ROWS,
        *playground.ROWS,
        *survival.TABLES,
        *honesty.TABLES,
        *requirements.TABLES,
        *boosting.TABLES,
        *whole_runs.TABLES,
        *scale.ON_REQUEST * bool(sys.argv[1:]),
    ]
    chosen = [row for row in rows if any(word in row.__name__ for word in sys.argv[1:] or [""])]
    sys.exit(0 if all([row() for row in chosen]) else 1)  # noqa: C419 (every row must run)
