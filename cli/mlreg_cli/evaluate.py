"""mlreg evaluate"""

from collections.abc import Callable
from typing import Annotated, Any

import typer

import mlreg
from mlreg.render.terminal import remark, show_json
from mlreg.render.text_report import print_page
from mlreg.workflow.evaluate import OPTIONS
from mlreg_cli import arguments
from mlreg_cli.progress import progress


def command() -> Callable[..., None]:
    roles = arguments.roles([mlreg.Classification, mlreg.Regression, mlreg.Survival])
    return arguments.taking(_evaluate, [*roles, *arguments.some_options(OPTIONS)])


def _evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from mlreg run --save")],
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="All the files since it was fitted, oldest first"),
    ],
    json: arguments.Json = False,
    plot: arguments.Plot = False,
    details: arguments.Details = False,
    report: arguments.Report = None,
    **given: Any,
) -> None:
    """Check a saved model on new files. Exits with 1 if their outcomes refute its guarantee."""
    arguments.check_outputs([report], [model, *data])
    with progress():
        found = mlreg.evaluate(model, data, **arguments.present(given))
        arguments.save_page(found, report)
    show_json(found.to_json()) if json else print_page(found.page(), plot, details)
    if report is not None:
        remark(f"\nWrote {report}.")
    if found.verdict == "refuted":
        raise typer.Exit(1)
