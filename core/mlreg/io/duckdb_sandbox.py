"""DuckDB, shut in a folder of its own. It sees a copy of the file and never the user's path."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


@contextmanager
def sandboxed_duckdb() -> Iterator[tuple[Any, Path]]:
    """A connection, and the path at which to put the file for it."""
    import duckdb

    with TemporaryDirectory() as folder:
        config: Any = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": folder,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection, Path(folder, "table")
