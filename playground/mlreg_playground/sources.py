"""Choosing the data: built in, uploaded or drawn, with its roles and the options of the run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import streamlit as st

from mlreg import Dataset, InputError, Learner, Role, Rows, Task
from mlreg.base.settings import declared
from mlreg.io.reading import Reading
from mlreg.io.sources import own_roles, read_table
from mlreg.registry import components
from mlreg.render import markup
from mlreg.workflow.loading import example
from mlreg_playground import drawing_pad, forms, link, options, show, work
from mlreg_playground.recipe import Inputs, Upload
from mlreg_playground.serve import MOST_MEGABYTES

NO_DATA = "Upload a file, or draw some points, to begin."

Kind: TypeAlias = type[Learner[Any, Any]]


def datasets(learner: Kind) -> list[type[Dataset]]:
    """Those that the learner's tasks can load, and those of the same task as its example."""
    every, own = components(Dataset), example(learner)
    tasks = {*learner.task_ids(), *(each.task for each in every if each.id == own)}
    tasks |= {id for task in learner.tasks() for id in task.also_loads}
    return [each for each in every if each.task in tasks]


def follow(old: Kind, new: Kind) -> None:
    """Keep the data when the learner changes, if the new one can use it."""
    data = link.get("data") or _usual(old)
    if old.tasks() != new.tasks():
        link.forget("task", *(role.name for role in _roles(old.tasks())))
        if not issubclass(new.tasks()[0], Rows):
            link.forget("source", "points", *options.COLUMNS)
    if link.get("source") in (None, "built-in"):
        if data in [each.id for each in datasets(new)]:
            link.put("data", data)
        else:
            _forget(old.tasks(), "data")


def _usual(learner: Kind) -> str:
    featured = [each.id for each in datasets(learner) if each.featured and learner.featured]
    return next(iter(featured), example(learner) or "")


def _roles(tasks: Sequence[type[Task]]) -> list[Role]:
    """A visitor must never name code for the server to run."""
    every = {role.name: role for task in tasks for role in task.roles}
    return [role for role in every.values() if role.holds != "CODE"]


def _forget(tasks: Sequence[type[Task]], *more: str) -> None:
    """Drop all that is about one table."""
    link.forget(*more, "task", *_about_a_table(tasks))


def _about_a_table(tasks: Sequence[type[Task]]) -> list[str]:
    return [*(role.name for role in _roles(tasks)), *options.COLUMNS, *declared(Reading)]


class Picker:
    """Draws the widgets for the data, and holds what they say."""

    def __init__(self, learner: Kind, tasks: Sequence[type[Task]], own_pad: bool = False) -> None:
        self.tasks, self.tabular = tasks, issubclass(tasks[0], Rows)
        self.data: Dataset | Upload | None = None
        self.named: dict[str, Any] = {}
        self.columns: list[str] = []
        self.source = "built-in"
        if not tasks[0].needs_data:
            return
        sources = {"built-in": "Built in"} if datasets(learner) else {}
        sources |= {"upload": "Upload"} | (
            {"drawn": "Draw"} if drawing_pad.serves(tasks[0]) else {}
        )
        st.header("Data")
        self.source = link.tab(
            "Source", "source", sources, lambda _: self._forget("data", "points")
        )
        if self.source == "built-in":
            self._built_in(learner)
        elif self.source == "upload":
            self._uploaded()
        else:
            self.data, self.named = drawing_pad.table(tasks[0])
            self.named |= {"task": tasks[0].id} if len(tasks) > 1 else {}
            if not own_pad:
                drawing_pad.draw(tasks[0])

    def _forget(self, *more: str) -> None:
        _forget(self.tasks, *more)

    def _built_in(self, learner: Kind) -> None:
        cls = forms.one_of(
            "Data set",
            "data",
            datasets(learner),
            _usual(learner),
            lambda _: self._forget("data"),
            label_visibility="collapsed",
        )
        show.html(markup.caption(cls.summary()))
        data = self.data = forms.settings(cls(), "data")
        if self.tabular:
            self.columns = work.done(
                ("columns", *Inputs(data).key), lambda: [*data.table().columns]
            )
        self._task(cls.task)

    def _uploaded(self) -> None:
        self.data = upload = uploader("Your data", "data", self._forget)
        roles = _roles(self.tasks)
        if upload is None:
            for name in "task", *_about_a_table(self.tasks):
                link.get(name)  # these parts of a link are waiting for the file
            return
        link.carry(upload.digest, _about_a_table(self.tasks))
        own: Mapping[str, Any] = {}
        if self.tabular or any(role.holds == "COL" for role in roles):
            with link.fold("How to read it", "reading"):
                self.named = options.changed(declared(Reading).values())
            reading = Reading(**self.named)
            own = own_roles(upload.path, reading)
            self.columns = work.done(
                ("columns", *Inputs(upload, self.named).key),
                lambda: list(read_table(upload.path, reading).columns),
            )
        wanted = [role for role in self.tasks[0].roles if role.required and role.holds == "COL"]
        for role in roles:
            usual = own.get(role.name, self.columns[-1] if wanted == [role] else "")
            if value := self._role(role, usual):
                self.named[role.name] = value
        self._task("")

    def _role(self, role: Role, usual: str) -> object:
        help = markup.escape_markdown(role.help)
        if role.holds == "COL":
            return options.column(role.name, self.columns, usual, help)
        if role.holds == "FILE":
            return uploader(markup.escape_markdown(role.name), role.name)
        return link.words(
            markup.escape_markdown(role.name), role.name, "", role.holds != "LABEL", help=help
        )

    def _task(self, usual: str) -> None:
        if len(ids := [task.id for task in self.tasks]) > 1:
            label = {"format_func": lambda id: id or "as the data suggests"}
            if task := link.choice("Task", "task", ["", *ids], usual * (usual in ids), **label):
                self.named["task"] = task

    def inputs(
        self, more: Callable[[], dict[str, Any]] = dict, test: bool = False
    ) -> Inputs | None:
        """The data with the options of the run, `more` of them first. None while there is no data."""
        with link.fold("Options of the run", "options"):
            named = self.named | more() | options.form(self.columns, self.named)
            if test and self.source == "upload" and (held := uploader("Held-out rows", "test")):
                named["test"] = held
        if self.data is None and self.tasks[0].needs_data:
            return None
        inputs = Inputs(self.data, named)
        if len({each.name for each in inputs.uploads}) < len(
            {each.digest for each in inputs.uploads}
        ):
            raise InputError("Two different files have the same name. Rename one.")
        return inputs


def uploader(label: str, name: str, then: Callable[[], None] | None = None) -> Upload | None:
    """The visitor's file. It stays in their session when they go to another page.

    `then` is called when a file is replaced or removed.
    """
    kept, key = st.session_state.setdefault("uploads", {}), f"upload {name}"

    def remove() -> None:
        if kept.pop(name, None) and then:
            then()

    def changed() -> None:
        remove()
        file = st.session_state[key]
        kept[name] = file and (file.name, file.getvalue())

    file = st.file_uploader(label, key=key, on_change=changed, max_upload_size=MOST_MEGABYTES)
    if isinstance(kept.get(name), tuple):
        kept[name] = Upload(*kept[name])
    upload: Upload | None = kept.get(name)
    if upload and not file:
        show.html(markup.caption(f"Using {upload.name}."))
        st.button("Remove it", key=f"remove {name}", on_click=remove)
    return upload
