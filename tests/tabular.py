"""Writes a frame in each format, and fits what was written."""

import io

import pandas as pd
import polars

import mlreg
from mlreg.io.meaning import Meaning
from mlreg.io.reading import Expected, Reading
from mlreg.io.sources import read_table

LINEAR = mlreg.get("svm", kernel="linear")


def fit(source, **options):
    result = mlreg.run(LINEAR, source, target="outcome", **options)
    return result.metrics, result.data.rows, list(result.summary["coefficients"].values())


def meaning(source, verbatim=(), **options):
    return Meaning(read_table(source, Reading(**options), Expected(verbatim)), Reading(**options))


def written(tmp_path, content, name="data.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def text(frame, **how):
    return frame.to_csv(index=False, lineterminator="\n", **how)


def jsonl(frame):
    return frame.to_json(orient="records", lines=True)


def parquet(frame):
    typed = polars.read_csv(text(frame).encode(), try_parse_dates=True)
    typed.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def xlsx(frame, edit=lambda sheet: None, **how):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="Data", index=False, **how)
        edit(writer.sheets["Data"])
    return buffer.getvalue()


def arff(frame):
    def kind(column):
        if column.dtype.kind in "if":
            return "numeric"
        if column.name == "joined":
            return "date yyyy-MM-dd"
        return "{" + ",".join(map(repr, column.dropna().unique())) + "}"

    head = "".join(f"@attribute {name} {kind(frame[name])}\n" for name in frame)
    return f"@relation test\n{head}@data\n" + text(frame, header=False, quotechar="'", na_rep="?")
