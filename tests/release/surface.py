"""The public surface: for each owner, the words that programs may rely on."""

import dis
import inspect
import re
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

import typer.main

import mlreg
import mlreg_plugins
from mlreg.base.settings import declared
from mlreg.protocols.component import Registered
from mlreg_cli.app import build
from release.cases import HERE, built_in

LIST = HERE / "surface.txt"
MODULES = ["mlreg", "mlreg.views", "mlreg.io", "mlreg.checks", "mlreg.sklearn"]
MODULES += [f"mlreg_plugins.{m.name}" for m in iter_modules(mlreg_plugins.__path__) if m.ispkg]
MODULES += ["mlreg_plugins.toolkit.standard_errors"]
COMMANDS = {
    "list": "list",
    "list --for": "list --for iris --kind learner --target species",
    "show": "show svm",
    "run": "run svm moons --grid C=1,10",
    "run experiment": "run sauer-count",
    "compare": "compare moons lda qda --cv 3",
    "certify": "certify outlook --target weather --score probability_rain --positive rain",
    "bound": "bound hoeffding --want 0.1",
    "plugins": "plugins",
    "check": "check hinge-loss",
}
# Their keys are the user's columns or a component's own names, which have lines of their own.
_OPEN = {"params", "chosen", "model", "series", "figures", "values", "roles", "bands"}


def listed():
    lines = (line.partition(": ") for line in LIST.read_text(encoding="utf-8").splitlines())
    return {owner: set(words.split()) for owner, _, words in lines}


def declarations():
    """All that can be read without a fit."""
    found = {}
    for name in MODULES:
        module = import_module(name)
        found[f"module {name}"] = set(module.__all__)
        for each in module.__all__:
            found |= _python(f"{name}.{each}", getattr(module, each))
    for cls in built_in(Registered):
        found.setdefault(f"ids {cls.kind}", set()).add(cls.id)
        if issubclass(cls, mlreg.Component):
            found[f"settings {cls.id}"] = set(declared(cls))
        if issubclass(cls, mlreg.Learner):
            found[f"tasks {cls.id}"] = set(cls.task_ids())
        if issubclass(cls, mlreg.Task):
            found[f"roles {cls.id}"] = {role.name for role in cls.roles}
    for name, command in typer.main.get_command(build()).commands.items():
        found[f"command {name}"] = {word for each in command.params for word in each.opts}
    return {owner: words for owner, words in found.items() if words}


def _python(name, thing):
    if not inspect.isclass(thing):
        return {f"call {name}": _arguments(thing)} if inspect.isfunction(thing) else {}
    if issubclass(thing, mlreg.Component) and thing.id:
        return {}  # it has its settings, and the members of its protocol
    names = shown(members(thing))
    if name.startswith("mlreg_plugins"):
        names -= {*dir(mlreg.Rows)}
    found = {f"members {name}": names}
    if is_dataclass(thing) and not issubclass(thing, mlreg.Task):
        found[f"call {name}"] = _arguments(thing) if fields(thing) else set()
    elif issubclass(thing, tuple) or ("__init__" in vars(thing) and not _is_protocol(thing)):
        found[f"call {name}"] = _arguments(thing)
    for member in names & {*dir(thing)}:
        if inspect.isroutine(method := getattr(thing, member)) and hasattr(method, "__code__"):
            found[f"call {name}.{member}"] = _arguments(method)
    return found


def members(cls):
    """Its own, and those of its private bases. scikit-learn adds the set_…_request methods itself."""
    names = set()
    for base in cls.__mro__:
        if base is not cls and (base.__name__ in mlreg.__all__ or "mlreg" not in base.__module__):
            break
        stored = getattr(vars(base).get("__init__"), "__code__", None)
        stored = stored and [
            i.argval for i in dis.get_instructions(stored) if i.opname == "STORE_ATTR"
        ]
        names |= {*vars(base), *inspect.get_annotations(base), *(stored or ())}
    return {name for name in names if not name.startswith(("_", "set_"))}


def _is_protocol(cls):
    return getattr(cls, "_is_protocol", False)


def _arguments(function):
    """`2=y` may be given second, and `y?` may be left out."""
    words = set()
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(parameters, 1):
        words.add(f"{place}={p.name}" if p.kind <= p.POSITIONAL_OR_KEYWORD else p.name)
        if p.default is not p.empty:
            words.add(f"{p.name}?")
    return words


def shown(names):
    """Those that the manual names in code."""
    return {name for name in names if name in words_in_code() and not name.startswith("_")}


@cache
def words_in_code():
    pages = [p for p in (HERE.parents[1] / "docs").rglob("*.md") if p.name != "reference.md"]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    return set(
        re.findall(
            r"\w+",
            " ".join(re.findall(r"(?s)```python.*?```|`\.?\w+(?:\.\w+)*(?:\([^`]*\))?`", text)),
        )
    )


def keys(value, prefix=""):
    """The paths into a JSON value."""
    if isinstance(value, list):
        return {path for item in value for path in keys(item, prefix)}
    found = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        found |= {prefix + key} | (set() if key in _OPEN else keys(item, f"{prefix}{key}."))
    return found


def keys_of_run(result):
    """Those that depend on the learner."""
    whole = result.to_json()
    found = {f"metrics.{part}.{k}" for part, own in whole["metrics"].items() for k in own}
    found |= {f"{part}.{k}".replace(" ", "_") for part in ("model", "data") for k in whole[part]}
    return found - {f"data.{k}" for k in ("rows", "train", "test", "dropped", "notes")}
