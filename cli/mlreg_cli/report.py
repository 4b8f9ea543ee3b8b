"""A result, for a person to read."""

import re
import shlex
import sys
from collections.abc import Sequence

from mlreg import Comparison, Result
from mlreg.atomic import replacing
from mlreg.certificates import digested
from mlreg.settings import shown
from mlreg_cli.draw import draw
from mlreg_cli.terminal import grid, heading, plain, say, show_table

# A later claim does not repeat what an earlier one has said around its limit.
_BEFORE_THE_LIMIT = re.compile("(.*)( is at most | within ±)")
_BEFORE_THE_SCOPE = re.compile(r"(?<=\.) (?=That (?:is for|counts|rests) )")
_COLOURS = {"holds": "green", "vacuous": "yellow", "violated": "bold red", "not-applicable": "dim"}


def tell(result: Result, pictures: bool) -> None:
    say(f"{result.learner.id} fitted {result.data.fitted}.", "bold")
    facts = [
        f"{name} {value!r}" for name, value in result.facts.items() if not isinstance(value, list)
    ]
    say(f"Task: {', '.join([result.task, *facts])}. Seed {result.seed}.")
    if result.data.found:
        say(result.data.found)
    if settings := [f"{k}={shown(v)}" for k, v in result.learner.params().items() if shown(v)]:
        say(f"Settings: {' '.join(settings)}", "dim")
    if result.tuning and result.tuning.chosen:
        chosen = " ".join(f"{name}={shown(value)}" for name, value in result.tuning.chosen.items())
        say(f"Tuned on the training rows by {result.tuning.measure}: {chosen}.")
    if not result.converged:
        say("The fit did not converge.", "bold yellow")
    views = result.views(pictures)
    if any(result.metrics.values()):
        draw(next(views))
    _certificates(result)
    notes([note for note in result.notes if note != result.data.found])
    for view in views:
        draw(view)


def notes(texts: Sequence[str]) -> None:
    if texts:
        heading("Notes")
        table = grid("", "")
        for text in texts:
            table.add_row("-", plain(text))
        show_table(table)


def save_page(outcome: Result | Comparison, path: str | None) -> None:
    """Write the HTML report, with the command that is running."""
    if path is not None:
        from mlreg_playground.report import page

        html = page(outcome, shlex.join(["mlreg", *sys.argv[1:]]))
        with replacing(path) as file:
            file.write(html.encode(errors="replace"))


def _certificates(result: Result) -> None:
    if not result.certificates:
        return
    heading("Certificates")
    table = grid("", "", "")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    said: set[str] = set()
    headline = next((c for c in result.certificates if c.kind == "risk"), None)
    opening = _BEFORE_THE_LIMIT.match(headline.claim) if headline else None
    chief, others = digested(result.certificates)
    for certificate in [*chief, *others]:
        strong = certificate is headline and certificate.status == "holds"
        words, *scope = _BEFORE_THE_SCOPE.split(certificate.claim)
        if opening and certificate is not headline and words.startswith(opening[0]):
            words = "…" + words.removeprefix(opening[1])
        words = " ".join([words, *(each for each in scope if each not in said)])
        claim = plain(words, "bold" if strong else "")
        if certificate.kind == "risk" and certificate.status == "vacuous":
            claim.append(" That is no better than the baseline.")
        table.add_row(
            plain(certificate.status, _COLOURS[certificate.status]), certificate.id, claim
        )
        for assumption in certificate.assumes:
            if assumption not in said:
                table.add_row("", "", plain(f"- {assumption}", "dim"))
        said.update(certificate.assumes, scope)
    show_table(table)
