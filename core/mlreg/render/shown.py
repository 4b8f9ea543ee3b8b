"""How an outcome, or a view, shows itself at a prompt and in a notebook."""

import os
from abc import ABC, abstractmethod
from typing import Any, get_args

from mlreg import views
from mlreg.render.page import Page
from mlreg.storage.atomic import atomic_write


class Shown(ABC):
    @abstractmethod
    def page(self) -> Page: ...

    def __repr__(self) -> str:
        return "\n".join(self.page().answer.lines)

    def _repr_html_(self) -> str:
        return _fragment(self.page())

    def report(self, command: str = "") -> str:
        """A page of HTML that opens offline. It ends with the command that reproduces it, if given."""
        from mlreg.render.report import document

        return document(self.page(), command)

    def save_report(self, path: str | os.PathLike[str], command: str = "") -> None:
        content = self.report(command).encode(errors="replace")
        with atomic_write(path) as file:
            file.write(content)

    def tables(self) -> dict[str, Any]:
        """Each of its tables as a pandas frame, by its title."""
        every = self.page().views(False)
        return {v.title: v.to_frame() for v in every if isinstance(v, views.Table | views.Figures)}


def _fragment(shown: Page | views.View) -> str:
    from mlreg.render.report import fragment

    return fragment(shown)


for _kind in get_args(views.View):  # views are plain data, and know of no renderer
    _kind._repr_html_ = _fragment
