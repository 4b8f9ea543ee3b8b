"""From a CSV file's path to its columns as numbers, beside DuckDB's bare call."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from harness import Peer, race

from mlreg.io.meaning import Meaning
from mlreg.io.reading import Reading
from mlreg.io.sources import read_table

CITIES = np.array(["Paris", "New York", "Lyon, FR", "Zürich"])  # one needs quotes


def written(folder, rows, texts=0):
    import polars

    rng = np.random.default_rng(0)
    columns = {
        f"x{k}": rng.choice(CITIES, rows) if k < texts else rng.normal(size=rows).round(6)
        for k in range(20)
    }
    polars.DataFrame(columns).write_csv(path := Path(folder, f"{rows}.csv"))
    return str(path)


def ours(path):
    meaning = Meaning(read_table(path, Reading()), Reading())
    read = {"number": meaning.numbers, "category": meaning.categories}
    return {name: read[meaning.kind(name)](name) for name in meaning.table.columns}


def bare(path):
    duckdb.execute("SET enable_progress_bar = false")
    return duckdb.read_csv(path).fetchnumpy()


def same_cells(own, theirs):
    def cells(column):
        return column if isinstance(column, np.ndarray) else np.array(column.levels)[column.codes]

    equal = list(own) == list(theirs) and all((cells(own[k]) == theirs[k]).all() for k in own)
    return equal, "every cell compared"


def _race(title, texts):
    with TemporaryDirectory() as folder:
        path = written(folder, 10**6, texts)
        peer = Peer("duckdb.read_csv", lambda: bare(path), 0.5)
        return race(title, lambda: ours(path), [peer], same_cells, rounds=7)


def reading_numbers():
    return _race("Reading 1,000,000 × 20 numbers", 0)


def reading_text():
    return _race("Reading 1,000,000 × 20, three columns of text", 3)


def _alone(reader, path):
    """Median seconds and peak MB, each time in a process of its own."""
    command = [sys.executable, __file__, reader, path]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(3)]
    return [statistics.median(map(float, figures)) for figures in zip(*runs, strict=True)]


def reading_growth():
    if not Path("/proc/self/status").exists():
        print("| Reading, growth | left out: peak memory is read from Linux's /proc | | | | |")
        return True
    with TemporaryDirectory() as folder:
        paths = [written(folder, rows) for rows in (10**5, 10**6)]
        own, theirs = (np.array([_alone(r, path) for path in paths]).T for r in ("ours", "bare"))
    for k, (what, form) in enumerate([("time", "{:.2f} s"), ("peak memory", "{:.0f} MB")]):
        shown = [" → ".join(map(form.format, figures[k])) for figures in (own, theirs)]
        growth = own[k, 1] / own[k, 0]
        print(
            f"| Reading 100,000 → 1,000,000 rows, {what} | {shown[0]} | duckdb.read_csv {shown[1]} "
            f"| grows {growth:.1f}× | at most 12× {'reached' if growth <= 12 else 'MISSED'} | |",
            flush=True,
        )
    return True


def _megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


ROWS = [reading_numbers, reading_text, reading_growth]

if __name__ == "__main__":
    import bs4  # noqa: F401 (imports are not part of the growth)
    import clevercsv  # noqa: F401

    before, start = _megabytes("VmRSS"), time.perf_counter()
    {"ours": ours, "bare": bare}[sys.argv[1]](sys.argv[2])
    print(time.perf_counter() - start, _megabytes("VmHWM") - before)
