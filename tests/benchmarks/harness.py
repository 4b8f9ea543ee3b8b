"""Times mlreg and its peers in turn, warm, and prints each ratio beside its accuracy check."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Peer:
    name: str
    work: Callable[[], Any]
    target: float


def race(title, ours, peers, check, rounds=5):
    """`check(our answer, the peer's)` returns whether they are equally accurate, and the figures.

    Returns whether every check passed. A slow ratio is reported, not failed.
    """
    works = [ours, *(peer.work for peer in peers)]
    answers = [work() for work in works]  # also warms caches and compiles
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            time.sleep(0.3)  # the last contestant's threads may still be spinning
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    own, *others = map(statistics.median, times)
    sound = True
    for peer, theirs, answer in zip(peers, others, answers[1:], strict=True):
        equal, figures = check(answers[0], answer)
        sound &= bool(equal)
        ratio = theirs / own
        verdict = "reached" if ratio >= peer.target else "MISSED"
        print(
            f"| {title} | {own:.3f} s | {peer.name} {theirs:.3f} s | {ratio:.{1 + (ratio < 1)}f}× "
            f"| {peer.target:g}× {verdict} | {'' if equal else 'NOT EQUAL: '}{figures} |",
            flush=True,
        )
    return sound


_MEASURED = """
import atexit, pathlib, re, sys
from mlreg_cli import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1], file=sys.stderr))
main()
"""


def whole_process(*arguments, **how):
    """What `mlreg` prints as JSON, if anything; its seconds; and its peak in MB, from Linux's /proc."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **how)
    assert done.returncode == 0, done.stderr
    peak = int(done.stderr.split()[-1]) * 1024 / 1e6
    return json.loads(done.stdout or "null"), time.perf_counter() - start, peak


def verdict(met):
    return "reached" if met else "MISSED"


def warm_memory():
    """A virtual machine takes 40 times as long to hand out a page that it has not used lately."""
    bytearray(b"1") * 2**31
