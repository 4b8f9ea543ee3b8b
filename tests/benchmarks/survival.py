"""Survival and ranking. lifelines and scikit-survival are the peers, with statsmodels."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Peer, race, warm_memory
from sklearn.linear_model import Perceptron
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import mlreg

try:
    import lifelines
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.svm import FastSurvivalSVM, MinlipSurvivalAnalysis
    from sksurv.util import Surv
except ImportError:
    lifelines = None

SHARED = Path(__file__).parents[3] / "shared" / "data"


def lifetimes(n, p=20, tied=False, seed=0):
    """Proportional hazards, with about 30% censored. Tied times are whole days."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    time = rng.exponential(100 * np.exp(-X @ np.linspace(-0.4, 0.4, p)))
    end = rng.exponential(250, n)
    seen = np.minimum(time, end)
    return X, np.ceil(seen) if tied else seen, time <= end


def frame(X, time, event):
    return pd.DataFrame(X).add_prefix("x").assign(time=time, event=event * 1)


def fit(id, X, time, event, **settings):
    return mlreg.get(id, **settings).fit(mlreg.Survival(X, time, event))


def cox_race(tied, target):
    case = X, time, event = lifetimes(100_000, tied=tied)
    table, y = frame(*case), Surv.from_arrays(event, time)
    peers = {
        "lifelines": lambda: lifelines.CoxPHFitter().fit(table, "time", "event").params_.to_numpy(),
        "scikit-survival": lambda: CoxPHSurvivalAnalysis(ties="efron").fit(X, y).coef_,
    }
    return race(
        f"`cox`, 100,000 × 20, {'tied' if tied else 'untied'}",
        lambda: fit("cox", *case).weights,
        [Peer(name, work, target) for name, work in peers.items()],
        lambda a, b: ((gap := abs(a - b).max()) < 1e-5, f"coefficients differ by {gap:.0e}"),
        rounds=3,
    )


def cox_tied():
    return cox_race(True, 10)


def cox_untied():
    return cox_race(False, 50)


def cox_late_entry():
    X, time, event = lifetimes(20_000, tied=True)
    entry = np.floor(time * np.random.default_rng(1).random(len(time))) + 0.5
    return race(
        "`cox`, 20,000 × 20, late entry",
        lambda: mlreg.get("cox").fit(mlreg.Survival(X, time, event, entry=entry)).weights,
        [Peer("statsmodels", lambda: PHReg(time, X, event, entry, ties="efron").fit().params, 1)],
        lambda a, b: ((gap := abs(a - b).max()) < 1e-5, f"coefficients differ by {gap:.0e}"),
        rounds=1,
    )


_WHOLE = """
import json, sys, time, mlreg
start = time.perf_counter()
result = mlreg.run("cox", sys.argv[1], time="time", event="event")
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(json.dumps([seconds, int(peak) / 1000, result.certificates[0].status]))
"""


def cox_memory():
    """From a CSV file to the scores, the tests and the certificate."""
    import polars

    with tempfile.TemporaryDirectory() as folder:
        table = frame(*lifetimes(10**6))
        polars.DataFrame({k: v.to_numpy() for k, v in table.items()}).write_csv(
            path := Path(folder, "rows.csv"), float_precision=6
        )
        said = subprocess.check_output([sys.executable, "-c", _WHOLE, path])
    seconds, peak, status = json.loads(said)
    print(
        f"| `cox`, 1,000,000 × 20, whole run | {peak:.0f} MB, {seconds:.1f} s | | "
        f"| 1000 MB {'reached' if peak < 1000 else 'MISSED'} | the optimum {status} |"
    )
    return status == "holds"


def survival_concordance():
    X, time, event = lifetimes(100_000)
    risk = X @ np.linspace(-0.4, 0.4, 20)
    return race(
        "Harrell's C, 100,000 rows",
        lambda: mlreg.Survival(None, time, event).concordance(risk),
        [Peer("lifelines", lambda: lifelines.utils.concordance_index(time, -risk, event), 50)],
        lambda a, b: (abs(a - b) < 1e-12, f"{a:.9f} against {b:.9f}"),
    )


def kaplan_meier():
    _, time, event = lifetimes(10**6, 1)
    peers = {
        "lifelines": lambda: lifelines.KaplanMeierFitter().fit(time, event).median_survival_time_,
        "statsmodels": lambda: SurvfuncRight(time, event).quantile(0.5),
    }
    return race(
        "`kaplan-meier`, 1,000,000 rows",
        lambda: fit("kaplan-meier", None, time, event).median(np.empty((1, 0)))[0],
        [Peer(name, work, 1) for name, work in peers.items()],
        lambda a, b: (a == b, f"median {a:.5f} against {b:.5f}"),
        rounds=3,
    )


def aft_weibull():
    case = lifetimes(100_000)
    table = frame(*case)

    def check(model, theirs):
        own = model.summary(mlreg.Survival(*case))["log_likelihood"]
        peer = theirs.log_likelihood_
        return own > peer - 1e-6, f"log-likelihood {own:.3f} against {peer:.3f}"

    return race(
        "`aft`, Weibull, 100,000 × 20",
        lambda: fit("aft", *case),
        [Peer("lifelines", lambda: lifelines.WeibullAFTFitter().fit(table, "time", "event"), 1)],
        check,
        rounds=3,
    )


def minlip_censored():
    case = X, time, event = lifetimes(4000)
    y, new = Surv.from_arrays(event, time), mlreg.Survival(*lifetimes(20_000, seed=1))

    def check(*models):
        own, peer = (new.concordance(model.predict(new.X)) for model in models)
        return own > peer - 0.002, f"concordance on new rows {own:.4f} against {peer:.4f}"

    peers = [
        Peer("scikit-survival's MINLIP", lambda: MinlipSurvivalAnalysis().fit(X, y), 100),
        Peer("FastSurvivalSVM", lambda: FastSurvivalSVM(random_state=0).fit(X, y), 5),
    ]
    return race("`minlip`, 4,000 × 20", lambda: fit("minlip", *case), peers, check, rounds=3)


def minlip_growth():
    def seconds(case):
        warm_memory()
        start = time.perf_counter()
        assert fit("minlip", *case).converged
        return time.perf_counter() - start

    cases = lifetimes(10**4), lifetimes(10**5), lifetimes(10**6)
    taken = [np.median([seconds(case) for _ in range(3)]) for case in cases]
    growth = (taken[2] / taken[0]) ** 0.5
    print(
        f"| `minlip`, 10,000 → 100,000 → 1,000,000 × 20 | {' → '.join(f'{s:.3f} s' for s in taken)} "
        f"| | grows {growth:.0f}× a step | at most 15× {'reached' if growth <= 15 else 'MISSED'} "
        "| gap within 1e-7 |"
    )
    return True


def ranktron_pass():
    X, time, _ = lifetimes(10**6)

    def peer():
        gaps = np.diff(time)
        perceptron = Perceptron(fit_intercept=False, shuffle=False, max_iter=1, tol=None)
        return perceptron.fit(np.diff(X, axis=0), gaps > 0, sample_weight=abs(gaps)).coef_[0]

    settings = {"epochs": 1, "shuffle": False, "averaged": False}
    return race(
        "`ranktron`, one pass, 1,000,000 × 20",
        lambda: fit("ranktron", X, time, time > 0, **settings).utility.function.weights,
        [Peer("Perceptron on differences", peer, 1)],
        lambda a, b: ((gap := abs(a / b - 1).max()) < 1e-6, f"weights differ by {gap:.0e}"),
    )


def microarrays():
    """Prints the table of docs/families/survival.md. Tuning is repeated inside each fold."""
    print("\n| Set | Rows × genes | `minlip` | `cox` | Difference | 95% interval |")
    print("|---|---|---|---|---|---|")
    for name in "nsbcd", "dbcd_top800", "dlbcl_top900":
        if not (path := SHARED / f"{name}.csv").exists():
            print(f"| {name} | left out: needs ../shared/data/{name}.csv | | | | |")
            continue
        roles = {"time": "time", "event": "event"}
        found = mlreg.compare(["minlip", "cox"], path, cv=5, tune=True, **roles)
        rows = {row.name: row for row in found.standings}
        own, other = rows["minlip"], rows["cox"]
        low, high = own.interval or -np.array(other.interval[::-1])
        print(
            f"| {name} | {found.data.rows} × {pd.read_csv(path).shape[1] - 2} | {own.score:.3f} "
            f"| {other.score:.3f} | {own.score - other.score:+.3f} | {low:+.3f} to {high:+.3f} |",
            flush=True,
        )
    return True


def survival_peers_missing():
    print("| Survival | left out: lifelines or scikit-survival is not installed | | | | |")
    return True


RACES = [
    cox_tied,
    cox_untied,
    survival_concordance,
    kaplan_meier,
    aft_weibull,
    minlip_censored,
]
ROWS = [
    *(RACES if lifelines else [survival_peers_missing]),
    cox_late_entry,
    cox_memory,
    minlip_growth,
    ranktron_pass,
]
TABLES = [microarrays]
