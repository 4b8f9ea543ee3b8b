"""Checks for every kind of component."""

import pickle
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from mlreg.base.settings import declared
from mlreg.checks.tools import Check, alike, require, require_installed
from mlreg.io.sources import Dataset
from mlreg.protocols.component import Component
from mlreg.registry import configured
from mlreg.views import View


def described(subject: Any) -> None:
    require(subject.summary(), "It has no docstring, whose first line `mlreg list` would show.")


def of_component(component: Component) -> Iterator[Check]:
    def settings() -> None:
        for name, field in declared(type(component)).items():
            require(field.setting.help, f'{name} has no help. Annotate it with Setting("...").')
            for value in field.setting.search:
                configured(component, {name: value})

    def travels() -> None:
        require_installed(component)
        require(configured(type(component)(), component.params()) == component, "It changed.")
        require(pickle.loads(pickle.dumps(component)) == component, "It changed when pickled.")

    def views() -> None:
        one, other = component.views(), component.views()
        require(all(isinstance(view, View) for view in one), "It gives what is not a view.")
        require(alike([*map(asdict, one)], [*map(asdict, other)]), "They vary.")

    yield "settings have help and a valid search space", settings
    yield "is rebuilt from its settings", travels
    yield "views are repeatable", views


def of_dataset(dataset: Dataset) -> Iterator[Check]:
    def table() -> None:
        one, other = dataset.table(), dataset.table()
        require(len(one), "It has no rows.")
        require(alike(asdict(one), asdict(other)), "Two loads differ. Give it a seed setting.")
        for column in dataset.roles().values():
            if isinstance(column, str):
                one.find(column)

    yield "loads the same rows, with the columns of its roles", table
