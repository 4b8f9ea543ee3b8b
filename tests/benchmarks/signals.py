"""Filters, the echo canceller and identification, against padasip, NumPy and statsmodels."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import padasip
import soundfile
from harness import Peer, race
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

import mlreg
from mlreg_plugins.signals import Series, Signal

sys.path.append(str(Path(__file__).parents[1]))
import calls


def close(a, b):
    return (gap := abs(a - b).max()) < 1e-7, f"weights differ by {gap:.0e}"


def filter_race(id, n, taps, target, settings, **own):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    d = np.convolve(x, rng.normal(size=taps) / taps**0.5)[:n] + rng.normal(0, 0.01, n)

    def peer():
        theirs = getattr(padasip.filters, f"Filter{id.upper()}")(taps, w="zeros", **own)
        for target, row in zip(
            d, sliding_window_view(np.r_[np.zeros(taps - 1), x], taps), strict=True
        ):
            theirs.adapt(target, row)
        return theirs.w[::-1]

    return race(
        f"`{id}`, {n:,} samples, {taps:,} taps",
        lambda: mlreg.get(id, taps=taps, **settings).fit(Signal(x, d)).taps.ravel(),
        [Peer("padasip", peer, target)],
        close,
    )


def signals_nlms():
    return filter_race("nlms", 160_000, 1024, 20, {"step": 0.5, "epsilon": 1e-3}, mu=0.5, eps=1e-3)


def signals_lms():
    return filter_race("lms", 160_000, 1024, 1, {"step": 5e-4}, mu=5e-4)


def signals_rls():
    return filter_race("rls", 20_000, 64, 1, {"alpha": 0.1}, mu=1, eps=0.1)


_WHOLE = """
import json, sys, mlreg
result = mlreg.run("echo-canceller", sys.argv[1], reference=sys.argv[2])
result.save_predictions(sys.argv[3])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(json.dumps([int(peak) / 1000, result.summary["taps"], result.metrics["train"]["erle_db"]]))
"""


def signals_echo_hour():
    """The whole process, from two WAV files to a third."""
    if not calls.ESPEAK:
        print("| `echo-canceller` | left out: espeak-ng is not installed | | | | |")
        return True
    made = calls.call(seconds=60, talk=(30, 40))
    twice = calls.through(calls.room(0, 800), np.tile(made.speaker, 2))
    made = made._replace(echo=twice[len(made.echo) :] / 2)  # so that the minutes join up
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.wav") for name in ("mic", "far", "clean")]
        for minutes in 1, 60:  # the first compiles
            for path, sound in zip(paths, (made.microphone, made.speaker), strict=False):
                with soundfile.SoundFile(path, "w", calls.RATE, 1, "PCM_16") as file:
                    for _ in range(minutes):
                        file.write(sound)
            start = time.perf_counter()
            said = subprocess.check_output([sys.executable, "-c", _WHOLE, *paths])
            seconds = time.perf_counter() - start
        whole = soundfile.info(paths[2]).duration == 3600
    peak, taps, erle = json.loads(said)
    verdict = "reached" if seconds < 3600 / 50 and peak < 400 else "MISSED"
    print(
        f"| `echo-canceller`, an hour at 16 kHz, {taps:,} taps, file to file | {peak:.0f} MB, "
        f"{seconds:.1f} s | real time | {3600 / seconds:.0f}× | 50× in 400 MB {verdict} "
        f"| {erle:.1f} dB removed |"
    )
    return whole and erle > 30


def signals_arx():
    u, e = np.random.default_rng(0).normal(size=(2, 10**6))
    y = lfilter([1], [1, -1.5, 0.7], lfilter([0, 1, 0.5], [1], u) + e)

    def peer():
        lags = [each[4 - k : -k] for each in (y, u) for k in range(1, 5)]
        return np.linalg.lstsq(np.column_stack([*lags, np.ones(len(y) - 4)]), y[4:])[0][:8]

    return race(
        "`arx`, 1,000,000 samples, 4 + 4 lags",
        lambda: mlreg.get("arx", na=4, nb=4, delay=1).fit(Series(y, u)).theta[:8],
        [Peer("NumPy's lstsq", peer, 1)],
        close,
    )


def signals_arma():
    y = lfilter([1, 0.5], [1, -1.1, 0.3], np.random.default_rng(0).normal(size=20_000))
    return race(
        "`box-jenkins` as ARMA(2, 1), 20,000 samples",
        lambda: mlreg.get("box-jenkins").fit(Series(y)).theta[[2, 3, 1]],
        [Peer("statsmodels", lambda: ARIMA(y, order=(2, 0, 1)).fit().params[1:4], 1)],
        lambda a, b: ((gap := abs(a - b).max()) < 1e-3, f"coefficients differ by {gap:.0e}"),
        rounds=3,
    )


ROWS = [signals_nlms, signals_lms, signals_rls, signals_echo_hour, signals_arx, signals_arma]
