"""The state of a page is its URL, as text. Widgets show that text, and write it when they change.

Whatever could name a file or a piece of code is `private`: it lives in the visitor's session, and is
never read from a URL.
"""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import streamlit as st

from mlreg.base.errors import unknown
from mlreg.base.settings import comma_separated
from mlreg_playground.recipe import as_text

Then = Callable[[str], object]
"""Called with a widget's new text, to drop or keep the state that depends on it."""

_folded = ContextVar("folded", default=False)


def arrive(page: str, pages: Mapping[str, Any]) -> None:
    """Start a run of the script. A visitor who comes back to a page finds it as they left it."""
    session = st.session_state
    left = session.setdefault("left", {})
    if session.get("page", page) != page and not st.query_params and left.get(page):
        st.query_params.from_dict(left[page])
    left[page] = st.query_params.to_dict()
    session.update(page=page, pages=pages, read=set())


def button(label: str, page: str, state: Mapping[str, str], **style: Any) -> None:
    """Leads to a page in this state."""
    if st.button(label, **style):
        st.switch_page(st.session_state["pages"][page], query_params=dict(state))


def _store(private: bool) -> MutableMapping[str, str]:
    store: MutableMapping[str, str] = st.query_params
    return st.session_state.setdefault("private", {}) if private else store


def get(name: str, private: bool = False) -> str | None:
    if not private:
        st.session_state["read"].add(name)
    return _store(private).get(name)


def put(name: str, text: str) -> None:
    st.query_params[name] = text


def forget(*names: str) -> None:
    """Drop these names, and those below them: "set" takes "set.C" along."""
    for store in _store(False), _store(True):
        for key in [key for key in store if any(f"{key}.".startswith(f"{n}.") for n in names)]:
            del store[key]


def restart(*kept: str) -> None:
    forget(*(name for store in (_store(False), _store(True)) for name in store if name not in kept))


def carry(subject: str, names: Sequence[str]) -> None:
    """What the visitor has said about one thing, such as a file, follows it from page to page."""
    session, stores = st.session_state, (_store(False), _store(True))
    about, page, texts = session.get("carried", ("", "", ()))
    if about == subject and page != session["page"]:
        forget(*names)
        for store, own in zip(stores, texts, strict=True):
            store.update(own)
    texts = [{name: store[name] for name in names if name in store} for store in stores]
    session["carried"] = subject, session["page"], texts


def unread() -> list[str]:
    return [name for name in st.query_params if name not in st.session_state["read"]]


@contextmanager
def fold(label: str, name: str) -> Iterator[None]:
    """An expander. While it is shut its state is read, but no time is spent on its widgets."""
    if _folded.get():
        yield
        return
    with (expander := st.expander(label, key=f"fold {name}", on_change="rerun")):
        token = _folded.set(not expander.open)
        try:
            yield
        finally:
            _folded.reset(token)


def _bind(
    widget: partial[Any],
    name: str,
    value: object,
    then: Then | None = None,
    private: bool = False,
    **style: Any,
) -> None:
    key, seen = f"widget {name}", st.session_state.setdefault("seen", {})

    def changed() -> None:
        # A widget that left the page and came back is reported as changed, with its old value.
        if (now := st.session_state[key]) == seen[key]:
            return
        seen[key], text = now, as_text(now)
        if then:
            then(text)
        _store(private)[name] = text

    if _folded.get():
        return
    # A value that is set makes the browser redraw its widget, so set only what has changed.
    looks, look = st.session_state.setdefault("looks", {}), (widget.func.__name__, widget.args)
    if looks.get(key) != look or key not in st.session_state or st.session_state[key] != value:
        st.session_state[key], looks[key] = value, look
    seen[key] = value
    widget(key=key, on_change=changed, **style)


def choice(
    label: str,
    name: str,
    options: Sequence[str],
    default: str,
    widget: Callable[..., object] = st.selectbox,
    then: Then | None = None,
    **style: Any,
) -> str:
    """One of `options`. Anything else in the link is an error, never a silent default."""
    text = default if (given := get(name)) is None else given
    _bind(partial(widget, label, options), name, text if text in options else None, then, **style)
    if text not in options:
        raise unknown(label.lower(), text, [option for option in options if option])
    return text


def tab(label: str, name: str, titles: Mapping[str, str], then: Then | None = None) -> str:
    """A choice among a few, all in sight. The first is the default."""
    style = {"format_func": titles.get, "required": True, "label_visibility": "collapsed"}
    return choice(
        label, name, list(titles), next(iter(titles)), st.segmented_control, then, **style
    )


def several(
    label: str,
    name: str,
    options: Sequence[str],
    default: Sequence[str] = (),
    then: Then | None = None,
    **style: Any,
) -> list[str]:
    chosen = list(default) if (given := get(name)) is None else comma_separated(given)
    known = [each for each in dict.fromkeys(chosen) if each in options]
    _bind(partial(st.multiselect, label, options), name, known, then, **style)
    for each in set(chosen) - set(options):
        raise unknown(f"choice of {label.lower()}:", each, options)
    return known


def switch(label: str, name: str, on: bool, **style: Any) -> None:
    _bind(partial(st.toggle, label), name, on, **style)


def slide(label: str, name: str, options: Sequence[str], at: str, **style: Any) -> None:
    _bind(partial(st.select_slider, label, options), name, at, **style)


def pick(label: str, name: str, options: Sequence[str], at: str, **style: Any) -> None:
    _bind(partial(st.selectbox, label, options), name, at, **style)


def words(label: str, name: str, default: str = "", private: bool = False, **style: Any) -> str:
    text = default if (given := get(name, private)) is None else given
    _bind(partial(st.text_input, label), name, text, None, private, **style)
    return text
