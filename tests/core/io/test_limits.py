import gzip
import tracemalloc

import numpy as np
import pandas as pd
import polars
import pytest

from mlreg import InputError
from mlreg.io import limits
from tabular import fit, meaning, parquet, text, written, xlsx


def stray(sheet):
    sheet["XFD1048576"] = 1


def names(count):
    return ",".join(f"c{k}" for k in range(count)) + "\n"


ONE = pd.DataFrame({"a": [1, 2]})
KEYS = "{" + ",".join(f'"k{k}":1' for k in range(5000)) + "}\n"
ATTRIBUTES = "".join(f"@attribute a{k} real\n" for k in range(5000))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", lambda: xlsx(ONE, stray), "1,048,576 rows × 16,384 columns"),
        ("a.svm", lambda: "1 1000000000:1\n", "1,000,000,001 columns"),
        ("a.svm", lambda: "1 49999:1\n" * 10_001, "10,001 rows × 50,000 columns"),
        ("a.csv", lambda: names(50_001), "50,001 columns"),
        ("a.csv", lambda: names(5000) + "\n" * 100_001, "500,000,000 cells"),
        ("a.jsonl", lambda: KEYS + "{}\n" * 100_001, "500,000,000 cells"),
        ("a.arff", lambda: f"{ATTRIBUTES}@data\n" + "{}\n" * 100_001, "500,000,000 cells"),
    ],
)
def test_a_small_file_that_stands_for_a_vast_table(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        meaning(written(tmp_path, content(), name))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlsx", lambda: xlsx(pd.DataFrame({"a": [f"{k:30000}" for k in range(50)]}))),
        ("a.parquet", lambda: parquet(pd.DataFrame({"a": ["x" * 2000] * 1000}))),
        ("a.csv.gz", lambda: gzip.compress(b"1\n" * 10**6)),
    ],
)
def test_unpacked_size(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(limits, "MOST_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        meaning(written(tmp_path, content(), name))


def test_gzip_is_measured_without_being_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 2**26)
    path = written(tmp_path, gzip.compress(b"1\n" * 2**19) * 200, "a.svm.gz")
    tracemalloc.start()
    with pytest.raises(InputError, match="unpacks to"):
        meaning(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limits.MOST_BYTES / 8


def test_stored_size(cli, tmp_path, people, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    for source in (written(tmp_path, text(people)), "-"):
        result = cli("run", "svm", source, "--target", "outcome", input=text(people), code=2)
        assert "holds more than the limit" in result.output


def test_cells_of_parquet_and_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 99)
    frame = polars.DataFrame({"a": range(50), "b": range(50)})
    frame.write_parquet(tmp_path / "a.parquet")
    for source in (tmp_path / "a.parquet", frame):
        with pytest.raises(InputError, match="50 rows × 2 columns"):
            meaning(source)


def test_categories_and_the_matrix_they_make(monkeypatch):
    k = np.arange(4004)
    with pytest.raises(InputError, match="1,001 categories"):
        fit({"a": k % 1001, "outcome": k % 2}, categorical="a", holdout=0, prepare="plain")
    monkeypatch.setattr(limits, "MOST_CELLS", 100_000)
    with pytest.raises(InputError, match="4,004 rows × 99 columns"):
        fit({"a": k % 100, "outcome": k % 2}, categorical="a")
