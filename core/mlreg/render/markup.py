"""Tables, certificates and notes as HTML, for the playground and the report alike.

All markup is made by `tag`, which escapes whatever is not markup already. So users' text stays text.
"""

import io
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from mlreg import views
from mlreg.base.settings import format_value
from mlreg.protocols.certificate import Certificate
from mlreg.render import wording
from mlreg.render.wording import grouped
from mlreg.workflow.result import Result

STYLE = files(__package__).joinpath("style.css").read_text("utf-8")

_MOST_ROWS, _MOST_COLUMNS = 1_000, 50
_QUESTIONS = {
    "optimality": "Is this the best fit?",
    "theorem": "Did the theorem hold?",
    "risk": "How far can it be trusted?",
}
_STATUS = {
    "holds": "✓ holds",
    "vacuous": "○ vacuous",
    "violated": "✗ violated",
    "failed": "✗ failed",
    "not-applicable": "– not applicable",
}


class Html(str):
    """Text that is markup already."""


def tag(name: str, *content: object, **attributes: object) -> Html:
    """An element. `name` may carry classes, as in "p.note"."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(f"ml-{each}" for each in classes)} if classes else {}
    opening = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items())
    inner = "".join(part if isinstance(part, Html) else escape(str(part)) for part in content)
    return Html(f"<{name}{opening}>{inner}</{name}>")


def escape_markdown(text: str) -> str:
    """Text for where Streamlit insists on Markdown, such as a widget's label."""
    return re.sub(r"[\\`*_\[\]<>$:~|#!&]", r"\\\g<0>", text)


def cell(value: views.Cell) -> str:
    return "" if value is None else format_value(value)


def plain(view: Any) -> Html:
    """Any view that is no picture."""
    view = views.drawable(view)
    return _players(view) if isinstance(view, views.Sound) else table(view)


def _players(view: views.Sound) -> Html:
    import soundfile

    parts = []
    for name, samples in view.clips.items():
        soundfile.write(file := io.BytesIO(), samples, view.rate, "PCM_16", format="WAV")
        source = f"data:audio/wav;base64,{b64encode(file.getvalue()).decode()}"
        parts += [caption(name), tag("audio", controls="", src=source, title=name)]
    return tag("div", title(view.title), *parts)


def table(view: views.Table | views.Figures) -> Html:
    if isinstance(view, views.Figures):
        view = views.Table(view.title, ["", ""], list(view.values.items()))
    rows = [row[:_MOST_COLUMNS] for row in view.rows[:_MOST_ROWS]]
    counts = [v for row in rows for v in row[1:] if view.shaded and isinstance(v, int | float)]
    largest = max(counts, default=0)

    def entry(value: views.Cell) -> Html:
        if isinstance(value, str):
            return tag("td.words", value)
        shade = f"background: rgb(0 114 178 / {0.55 * (value or 0) / (largest or 1):.3f})"
        return tag("td", cell(value), style=shade) if largest else tag("td", cell(value))

    header = tag("tr", *(tag("th", name) for name in view.header[:_MOST_COLUMNS]))
    body = (tag("tr", tag("th", cell(row[0])), *map(entry, row[1:])) for row in rows)
    whole = tag(
        "table.shaded" if view.shaded else "table",
        tag("thead", header) if any(view.header) else "",
        tag("tbody", *body),
    )
    cuts = [
        f"The first {most:,} of {count:,} {what} are shown."
        for what, count, most in [
            ("rows", len(view.rows), _MOST_ROWS),
            ("columns", len(view.header), _MOST_COLUMNS),
        ]
        if count > most
    ]
    return tag("div", title(view.title), tag("div.table", whole), caption(*cuts))


def title(text: str) -> Html:
    return tag("h3.title", text)


def theorem(text: str) -> Html:
    return tag("section.card", tag("header", tag("span", "Theorem")), tag("p.claim", text))


def caption(*sentences: str) -> Html:
    return tag("p.caption", " ".join(sentences)) if sentences else Html()


def notes(sentences: Iterable[str]) -> Html:
    items = [tag("li", sentence) for sentence in sentences]
    return tag("div", title("Notes"), tag("ul.notes", *items)) if items else Html()


def alert(text: str) -> Html:
    return tag("div.card.violated.alert", text, role="alert")


def statement(text: str) -> Html:
    return tag("div.card.headline", tag("p.claim", text))


def heading(summary: str) -> Html:
    """A summary such as "Name: what it does." as a title and the line below it."""
    name, _, lead = summary.partition(": ")
    lead = re.sub(r"^[a-z](?=[a-z]* )", lambda first: first[0].upper(), lead)
    below = tag("p.lead", lead) if lead else ""
    return tag("div", tag("h1.heading", name.rstrip(".")), below)


def prose(text: str) -> Html:
    """A docstring: paragraphs, of which the indented ones keep their lines."""
    paragraphs = [each for each in text.split("\n\n") if each]
    return tag("div.prose", *(tag("pre" if p[0] == " " else "p", p) for p in paragraphs))


def fitted(result: Result) -> Html:
    """What was fitted to which rows, and whether the fit came to its end."""
    found = "" if result.data.found in result.notes else result.data.found
    task = wording.task_line(result).replace("Seed ", "Seed\N{NO-BREAK SPACE}")
    first = f"Fitted {result.data.fitted}." if result.data.train else wording.opening(result)
    lines = first, task, found, wording.tuning_line(result)
    stalled = "" if result.converged else tag("b", wording.NOT_CONVERGED)
    return tag("p.caption", *(f"{line} " for line in lines if line), stalled)


def cards(certificates: Sequence[Certificate], unfolded: bool = False) -> Html:
    """The headline guarantee, then the rest. Other risk bounds and assumptions may start folded."""
    chief, others = grouped(certificates)
    headline = next((c for c in chief if c.kind == "risk"), None)
    in_order = sorted(chief, key=lambda c: (c.status != "violated", c is not headline))
    more = tag(
        "details.more",
        tag("summary", f"Other bounds for new data ({len(certificates) - len(chief)})"),
        tag("div.cards", *(_card(c, False, unfolded) for c in others)),
        **(
            {"open": ""}
            if unfolded or any(c.status in ("violated", "failed") for c in others)
            else {}
        ),
    )
    first = (_card(c, c is headline, unfolded) for c in in_order)
    return tag("div.cards", *first, more if others else "")


def _card(certificate: Certificate, headline: bool, unfolded: bool) -> Html:
    claim, status = wording.claim(certificate), certificate.status
    second = certificate.kind == "risk" and not headline
    question = "Another bound for new data" if second else _QUESTIONS[certificate.kind]
    assumptions = tag(
        "details",
        tag("summary", "Assumes"),
        tag("ul", *(tag("li", each) for each in certificate.assumes)),
        **({"open": ""} if headline or unfolded else {}),
    )
    figures = [certificate.id]
    if certificate.observed is not None and certificate.limit is not None:
        figures += [
            f"observed {certificate.observed:.6g}",
            f"limit {wording.limit(certificate, 6)}",
        ]
    return tag(
        f"section.card.{status}" + (".headline" if headline and status == "holds" else ""),
        tag("header", tag("span", question), tag("b.status", _STATUS[status])),
        tag("p.claim", claim),
        assumptions if certificate.assumes else "",
        caption(" · ".join(figures)),
    )
