"""Progress and time limits for long fits.

A solver works in short chunks and calls `proceed` between them. That is also the moment at which
Python can deliver Ctrl-C.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TypeAlias

from mlreg.base.errors import InputError

NOTICE = "Note: "
_MOMENT, _LONG = 2, 30  # seconds

Observer: TypeAlias = Callable[[str, float | None], None]
"""Told what is going on and, if known, what share of it is done."""


@dataclass(frozen=True)
class _Watch:
    observer: Observer = lambda activity, share: None
    activity: str = ""
    deadline: float = math.inf
    start: float = 0.0
    width: float = 1.0


_UNWATCHED = _Watch()
_watch = ContextVar("watch", default=_UNWATCHED)


@contextmanager
def _changed(watch: _Watch) -> Iterator[None]:
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)


@contextmanager
def watched(observer: Observer) -> Iterator[None]:
    """Send the progress of everything inside the block to `observer`, from any thread."""
    with _changed(replace(_watch.get(), observer=observer)):
        yield


@contextmanager
def doing(activity: str, max_seconds: float = math.inf) -> Iterator[None]:
    """Name a stage of the work, and ask the solvers inside it to stop after `max_seconds`."""
    outer = _watch.get()
    deadline = min(outer.deadline, time.monotonic() + max_seconds)
    with _changed(_Watch(outer.observer, activity, deadline)):
        outer.observer(activity, None)
        yield


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """Count the block's progress as part `index` of `count` equal parts of the enclosing work."""
    outer = _watch.get()
    width = outer.width / count
    with _changed(replace(outer, start=outer.start + index * width, width=width)):
        yield


def proceed(share: float) -> bool:
    """Report the share of the work that is done. False means that time is up: stop and say so."""
    watch = _watch.get()
    watch.observer(watch.activity, watch.start + watch.width * min(max(share, 0.0), 1.0))
    return in_time()


def in_time() -> bool:
    return time.monotonic() < _watch.get().deadline


def seconds_left() -> float:
    return _watch.get().deadline - time.monotonic()


def observer() -> Observer:
    return _watch.get().observer


def announce(activity: str | None) -> None:
    """Tell the observer of a pause in the current stage, or with None that the pause is over."""
    watch = _watch.get()
    watch.observer(activity or watch.activity, None)


def forewarn(text: str) -> None:
    """Tell the user of a cost before it is paid."""
    announce(NOTICE + text)
    announce(None)


def expect(seconds: float, what: str, cure: str) -> None:
    """Before a step that cannot be cut short: refuse it if the time limit has no room, and
    otherwise say so if it is long.
    """
    if seconds > max(seconds_left(), _MOMENT):
        raise InputError(
            f"{what} would take about {seconds:,.0f} s, which is past --max-seconds. {cure}"
        )
    if seconds > _LONG:
        forewarn(f"{what} may take minutes. {cure}")
