"""The options of a run, as a form."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any

from mlreg import Criterion, Setting, Step, components
from mlreg.base.settings import Field, declared
from mlreg.render import markup
from mlreg.tasks.options import Options
from mlreg.workflow.certify_plan import risk_bounds
from mlreg_playground import forms, link

FIT_SECONDS, MOST_SECONDS = 30.0, 600.0

_ONE = ("weights", "split", "group")
_SEVERAL = ("features", "drop", "categorical", "text")
COLUMNS = (*_SEVERAL, *_ONE)


def form(columns: Sequence[str], settled: Iterable[str]) -> dict[str, Any]:
    """The options that differ from their defaults."""
    fields = declared(Options)
    # A visitor names no scheduler, which is a host.
    apart = {*COLUMNS, *settled, "task", "prepare", "jobs", "max_seconds", "scheduler"}
    named = changed(field for name, field in fields.items() if name not in apart)
    if steps := [step.id for step in components(Step) if not step.automatic]:
        chosen = link.several("prepare", "prepare", steps, help="More steps to prepare columns by")
        named |= {"prepare": chosen} if chosen else {}
    for name in COLUMNS if columns else ():
        help = markup.escape_markdown(fields[name].setting.help)
        if name in _ONE:
            named[name] = column(name, columns, "", help)
        else:
            named[name] = link.several(name, name, columns, help=help)
    return {name: value for name, value in named.items() if value or name not in COLUMNS}


def time_limit() -> dict[str, Any]:
    """Unlike a command, a fit in the playground always has one."""
    limit = declared(Options)["max_seconds"]
    limit = replace(limit, types=(float,), setting=replace(limit.setting, most=MOST_SECONDS))
    return {limit.name: forms.setting(limit, limit.name, FIT_SECONDS)}


def tuning() -> dict[str, Any]:
    """Whether to tune, and by what. Without a criterion, the learner's own is used."""
    asked = Field("tune", (bool,), False, Setting("Search the settings that are at their defaults"))
    if not (named := changed([asked])):
        link.forget("criterion")
        return {}
    help = "What to tune by; none is the learner's own choice"
    return named | changed([Field("criterion", (Criterion, NoneType), None, Setting(help))])


def certifying() -> dict[str, Any]:
    asked = Setting("Arrange the run for this risk bound, and put it first", among=risk_bounds)
    rates = Setting("Choose the threshold that certifies this, as in recall=0.9")
    each = {"certify": asked, "require": rates}
    return changed(Field(name, (str, NoneType), None, setting) for name, setting in each.items())


def explaining() -> dict[str, Any]:
    asked = Setting("Add each column's importance and partial dependence")
    return changed([Field("explain", (bool,), False, asked)])


def folds(usual: int | None) -> dict[str, Any]:
    kinds = (int,) if usual else (int, NoneType)
    return changed(
        [Field("cv", kinds, usual, Setting("Folds to cross-validate by", least=2, most=20))]
    )


def changed(fields: Iterable[Field]) -> dict[str, Any]:
    values = [(field, forms.setting(field, field.name, field.default)) for field in fields]
    return {field.name: value for field, value in values if value != field.default}


def column(name: str, columns: Sequence[str], usual: str, help: str) -> str:
    """The name of a column, or "" for none."""
    style: dict[str, Any] = {"format_func": lambda column: column or "–", "help": help}
    return link.choice(markup.escape_markdown(name), name, ["", *columns], usual, **style)
