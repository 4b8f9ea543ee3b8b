"""mlreg predict"""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Annotated, Any

import typer

import mlreg
from mlreg.io.reading import Reading
from mlreg.io.writing import check_name
from mlreg.render.terminal import remark
from mlreg.storage.atomic import atomic_write
from mlreg.tasks.options import Extras
from mlreg_cli import arguments
from mlreg_cli.progress import progress


def command() -> Callable[..., None]:
    return arguments.taking(
        _predict,
        [*arguments.options_of(Extras, "Output"), *arguments.options_of(Reading, "Reading")],
    )


def _predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from mlreg run --save")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, -, or a data set")],
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write here")] = None,
    **given: Any,
) -> None:
    """Print CSV with a prediction for each row, in order."""
    out = None if out == "-" else out
    arguments.check_outputs([], [model, data], out)
    notes: dict[str, None] = {}

    def noted(result: mlreg.Result) -> Iterator[mlreg.Predictions]:
        for batch in result.predictions(data, **arguments.present(given)):
            notes.update(dict.fromkeys(batch.notes))
            yield batch

    with nullcontext(sys.stdout.buffer) if out is None else atomic_write(out) as file, progress():
        result = mlreg.load(model)
        check_name(out or "", result.preparation.suffix)
        result.preparation.write(noted(result), file)
    for note in notes:
        remark(note, "yellow")
