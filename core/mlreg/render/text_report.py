"""A result in a terminal."""

import re
from collections.abc import Sequence

from mlreg.base.settings import format_value
from mlreg.protocols.certificate import Certificate
from mlreg.render import wording
from mlreg.render.terminal import grid, heading, plain, say, show_table
from mlreg.render.text import draw
from mlreg.render.wording import grouped
from mlreg.workflow.evaluation import Evaluation
from mlreg.workflow.result import Result

_BEFORE_THE_LIMIT = re.compile("(.*)( is at most | within ±)")


_BEFORE_THE_SCOPE = re.compile(r"(?<=\.) (?=That (?:is for|counts|rests) )")


_COLOURS = {"holds": "green", "vacuous": "yellow", "not-applicable": "dim"}
_COLOURS |= {"consistent": "green", "shifted": "yellow", "refuted": "red"}


def print_result(result: Result, pictures: bool) -> None:
    say(wording.opening(result), "bold")
    say(wording.task_line(result))
    if result.data.found:
        say(result.data.found)
    if settings := [
        f"{k}={format_value(v)}" for k, v in result.learner.params().items() if format_value(v)
    ]:
        say(f"Settings: {' '.join(settings)}", "dim")
    if tuned := wording.tuning_line(result):
        say(tuned)
    if not result.converged:
        say(wording.NOT_CONVERGED, "bold yellow")
    views = result.views(pictures)
    if any(result.metrics.values()):
        draw(next(views))
    _certificates(result.certificates)
    print_notes([note for note in result.notes if note != result.data.found])
    for view in views:
        draw(view)


def print_evaluation(found: Evaluation, pictures: bool) -> None:
    say(found.answer, f"bold {_COLOURS[found.verdict]}")
    say(wording.evaluated(found))
    for view in found.views(pictures):
        draw(view)
    _certificates(found.certificates, "Fresh certificates")
    print_notes(found.notes)


def print_notes(texts: Sequence[str]) -> None:
    if texts:
        heading("Notes")
        table = grid("", "")
        for text in texts:
            table.add_row("-", plain(text))
        show_table(table)


def _certificates(certificates: Sequence[Certificate], title: str = "Certificates") -> None:
    if not certificates:
        return
    heading(title)
    table = grid("", "", "")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    said: set[str] = set()
    headline = next((c for c in certificates if c.kind == "risk"), None)
    opening = _BEFORE_THE_LIMIT.match(headline.claim) if headline else None
    chief, others = grouped(certificates)
    for certificate in [*chief, *others]:
        strong = certificate is headline and certificate.status == "holds"
        words, *scope = _BEFORE_THE_SCOPE.split(wording.claim(certificate))
        if opening and certificate is not headline and words.startswith(opening[0]):
            words = "…" + words.removeprefix(opening[1])
        words = " ".join([words, *(each for each in scope if each not in said)])
        claim = plain(words, "bold" if strong else "")
        table.add_row(
            plain(certificate.status, _COLOURS.get(certificate.status, "bold red")),
            certificate.id,
            claim,
        )
        for assumption in certificate.assumes:
            if assumption not in said:
                table.add_row("", "", plain(f"- {assumption}", "dim"))
        said.update(certificate.assumes, scope)
    show_table(table)
