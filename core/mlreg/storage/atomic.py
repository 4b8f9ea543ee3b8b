"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mlreg.base.errors import InputError


def writable(path: str | os.PathLike[str]) -> Path:
    """Where `path` leads, if a file can be put there. Worth asking before a long fit."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if os.path.isdir(target):  # noqa: PTH112 (never raises)
        raise InputError(f"Cannot write {path}: it is a folder. Give a file's name.")
    if not os.path.isdir(target.parent):  # noqa: PTH112
        raise InputError(f"Cannot write {path}: there is no folder {str(target.parent)!r}.")
    return target


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    target = writable(path)
    draft = target.with_name(f".mlreg-{secrets.token_hex(6)}")
    try:
        if (
            Path(path).exists() and not Path(path).is_file()
        ):  # a pipe or a device: not ours to replace
            with Path(path).open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()
