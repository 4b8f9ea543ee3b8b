"""The `mlreg` command."""

import gc
import io
import sys

__all__: list[str] = []


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Importing makes many objects and no garbage. Searching them costs a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        from mlreg_cli.app import build

        build()(prog_name="mlreg")
    except KeyboardInterrupt:  # while importing; later, typer does the same
        sys.exit(130)
    finally:
        gc.freeze()
