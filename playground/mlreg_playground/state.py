"""The state of a page. The link is this, and every widget is drawn from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

PageName: TypeAlias = Literal["fit", "compare", "model", "theory", "catalogue"]


@dataclass(frozen=True)
class State:
    """Each value is text, under its name on the command line. A file or free text is a token, whose
    meaning only the visitor's own store knows.
    """

    page: PageName
    texts: Mapping[str, str] = field(default_factory=dict)

    def get(self, name: str) -> str | None:
        return self.texts.get(name)

    def with_texts(self, texts: Mapping[str, str]) -> Self:
        return replace(self, texts={**self.texts, **texts})

    def part(self, names: Iterable[str]) -> dict[str, str]:
        """Those with these names, or below them: "set" takes "set.C" along."""
        starts = tuple(f"{name}." for name in names)
        return {key: text for key, text in self.texts.items() if f"{key}.".startswith(starts)}

    def without(self, *names: str) -> Self:
        gone = self.part(names)
        return replace(self, texts={k: text for k, text in self.texts.items() if k not in gone})

    def only(self, *names: str) -> Self:
        return replace(self, texts=self.part(names))
