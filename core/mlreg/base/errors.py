"""The errors mlreg raises on purpose, and the words they share."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Self


class InputError(ValueError):
    """The data, a setting or a request cannot be used. The message gives the cause and the cure.

    `choices` has the values that would do for an option that it names, so that a form can offer them.
    """

    choices: Mapping[str, Sequence[str]] = {}

    def asking(self, **choices: Sequence[str]) -> Self:
        self.choices = choices
        return self


class NotApplicable(Exception):
    """Raised by a bound when the run broke one of its assumptions. The message says which."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """'a, b, c and 4 more'."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    """'1 row', '2 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name: the nearest names if any are near, else the choices."""
    spelling = {choice.casefold(): choice for choice in known}
    typed = name.casefold()
    near = [key for key in spelling if key == typed or key.endswith(f".{typed}")]
    near = near or get_close_matches(typed, spelling, n=3)
    if near:
        cure = f"Did you mean {' or '.join(repr(spelling[key]) for key in near)}?"
    else:
        cure = f"Choose from: {listed(spelling.values(), 16)}." if spelling else "There are none."
    return InputError(f"Unknown {what} {name!r}. {cure}")


def missing_file(path: Path) -> InputError:
    near = get_close_matches(path.name, [file.name for file in path.parent.glob("*")], 1, 0.75)
    cure = f"Did you mean {str(path.with_name(near[0]))!r}?" if near else "Check the path."
    return InputError(f"There is no file {str(path)!r}. {cure}")
