"""Views and messages, on a page. Text reaches Streamlit as escaped HTML, never as Markdown."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mlreg import InputError, views
from mlreg.protocols.component import Registered
from mlreg.render import markup
from mlreg.render.charts import Picture, chart

_FOLDER = re.compile(r"\S*[/\\]mlreg-\w{8}[/\\]")  # an upload's, which is no concern of its owner


def html(*parts: markup.Html) -> None:
    if any(parts):
        st.html("".join(parts))


def view(shown: views.View, height: int = 330) -> None:
    if not isinstance(shown, Picture):
        html(markup.plain(shown))
        return
    spec, remarks = chart(shown)
    with st.container(gap=None):
        html(markup.title(shown.title))
        st.vega_lite_chart(spec=spec, width="stretch", height=height, theme=None, alt=shown.title)
        html(markup.caption(*remarks))


def halves() -> Sequence[DeltaGenerator]:
    return st.columns([8, 7], gap="large")


def grid(shown: Sequence[views.View], *last: markup.Html) -> None:
    """Tables and then pictures, two to a row. A wide table has a row of its own, before the rest."""
    items: list[views.View | markup.Html] = []
    for each in sorted(shown, key=lambda each: isinstance(each, Picture)):
        view(each) if isinstance(each, views.Table) and len(each.header) > 5 else items.append(each)
    items += filter(None, last)
    for start in range(0, len(items), 2):
        for column, item in zip(halves(), items[start:], strict=False):
            with column:
                html(item) if isinstance(item, markup.Html) else view(item)


def main_picture(shown: Sequence[views.View]) -> Picture | None:
    """The one with most of the data on it."""

    def rows(picture: Picture) -> int:
        if isinstance(picture, views.Graph):
            return len(picture.nodes)
        if isinstance(picture, views.Intervals):
            return 0
        series = picture.series if isinstance(picture, views.Points) else picture.points
        return sum(len(x) for x, _ in series.values())

    return max((each for each in shown if isinstance(each, Picture)), key=rows, default=None)


def theory(cls: type[Registered]) -> None:
    """What a component solves, and its theorem."""
    if cls.formula:
        st.latex(cls.formula)
    html(markup.prose(cls.description().partition("\n\n")[2]))
    if cls.theorem:
        html(markup.theorem(cls.theorem))


@contextmanager
def guarded(way_out: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Whatever goes wrong inside the block becomes a message."""
    try:
        yield
    except Exception as error:
        html(markup.alert(_FOLDER.sub("", _message(error))))
        way_out()


def _message(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns."
    logging.getLogger("mlreg").error("A page of the playground failed", exc_info=error)
    return f"A fault in mlreg or a plugin ({type(error).__name__}: {error}). The terminal has more."
