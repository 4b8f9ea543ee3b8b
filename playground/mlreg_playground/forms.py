"""Forms, made from the declarations of settings."""

from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import streamlit as st

from mlreg import Component, InputError
from mlreg.base.settings import Field, declared
from mlreg.protocols.component import Registered
from mlreg.registry import components, installed
from mlreg.render import markup
from mlreg_playground import link
from mlreg_playground.recipe import as_text
from mlreg_playground.slider_steps import slider_steps

C = TypeVar("C", bound=Component)
L = TypeVar("L", bound=Registered)

_DEEPEST = 8  # components within components


def one_of(
    label: str,
    name: str,
    classes: Sequence[type[L]],
    default: str | None = None,
    then: link.Then | None = None,
    **style: Any,
) -> type[L]:
    """A choice of component. It opens on `default`, or else on one that asks to be shown first."""
    if not classes:
        raise InputError(f"No {label.lower()} is installed for this. See the catalogue.")
    by_id = {cls.id: cls for cls in classes}
    first = default if default in by_id else max(classes, key=lambda cls: cls.featured).id
    return by_id[link.choice(label, name, list(by_id), first, then=then, **style)]


def settings(usual: C, prefix: str, fold: bool = False) -> C:
    """A widget for each setting. Returns the component as the visitor has set it.

    With `fold`, only those stay in sight that are worth tuning, or else the first few.
    """
    fields = declared(type(usual))
    chief = [name for name, field in fields.items() if field.setting.search or field.nested]
    chief = (chief or list(fields)[:3]) if fold and len(fields) > 3 else list(fields)

    def values(names: Iterable[str]) -> dict[str, Any]:
        return {n: setting(fields[n], f"{prefix}.{n}", getattr(usual, n)) for n in names}

    found = values(chief)
    if rest := [name for name in fields if name not in chief]:
        with link.fold("More settings", prefix):
            found |= values(rest)
    return type(usual)(**found)


def setting(field: Field, name: str, usual: object) -> Any:
    """The widget that suits the field, and its checked value."""
    help = markup.escape_markdown(f"{field.setting.help}. Takes {field.accepts}.")
    label = markup.escape_markdown(field.name)
    if field.nested:
        return _nested(field, name, usual, label, help)
    if field.setting.among:
        id = link.choice(label, name, ["none", *field.setting.among()], as_text(usual), help=help)
        return None if id == "none" else id
    private = any(_is_free_text(kind) for kind in field.types)
    help += " It is free text, so links do not carry it." if private else ""
    text = link.get(name, private)
    try:
        value = usual if text is None or not text.strip() else field.convert(text, "")
    except InputError:
        link.words(label, name, private=private, help=help)
        raise
    kinds = [kind for kind in field.types if kind is not NoneType]
    optional = ["none"] if NoneType in field.types else []
    if field.types == (bool,):
        link.switch(label, name, bool(value), help=help)
    elif all(kind is bool or get_origin(kind) is Literal for kind in kinds):
        choices = [as_text(c) for kind in kinds for c in get_args(kind) or (False, True)]
        link.pick(label, name, [*optional, *choices], as_text(value), help=help)
    elif {*kinds} <= {int, float} and not st.session_state.get("exact"):
        own = [value] if isinstance(value, int | float) else []
        stops = [*optional, *map(as_text, sorted({*slider_steps(field, usual), *own}))]
        link.slide(label, name, stops, as_text(value), help=help, disabled=len(stops) < 2)
    else:
        link.words(label, name, private=private, help=help, placeholder=as_text(usual))
    return value


def exactness() -> None:
    st.toggle(
        "Type numbers", key="exact", help="Boxes in place of sliders", persist_state="session"
    )


def _nested(field: Field, name: str, usual: object, label: str, help: str) -> Component | None:
    if name.count(".") > _DEEPEST:
        raise InputError(f"Components may be nested {_DEEPEST} deep here.")
    kind: Any = field.nested
    ids = (["none"] if NoneType in field.types else []) + [cls.id for cls in components(kind)]
    id = link.choice(label, name, ids, as_text(usual), then=lambda _: link.forget(name), help=help)
    if id == "none":
        return None
    inner = (
        usual if isinstance(usual, Component) and usual.id == id else installed().find(id, kind)()
    )
    if not declared(type(inner)):
        return inner
    with st.container(border=True):
        return settings(inner, name, fold=True)


def _is_free_text(kind: Any) -> bool:
    """Whether a plugin could take it for a path or for code. Numbers by name are neither."""
    return kind is str or (get_origin(kind) is tuple and _is_free_text(get_args(kind)[0]))
