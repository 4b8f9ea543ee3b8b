"""The report: one page of HTML that holds no script and asks the network for nothing."""

from importlib.metadata import version

import vl_convert

from mlreg import views
from mlreg.base.settings import format_value
from mlreg.render import markup, wording
from mlreg.render.charts import Picture, chart
from mlreg.render.markup import Html, tag
from mlreg.workflow.comparison import Comparison
from mlreg.workflow.evaluation import Evaluation
from mlreg.workflow.result import Result

_HEAD = Html(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="color-scheme" content="light dark">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)


def page(outcome: Result | Comparison | Evaluation, command: str) -> str:
    """The outcome's certificates, notes and views, and the command that reproduces them."""
    every = list(outcome.views())
    if isinstance(outcome, Comparison):
        title = f"Comparison: {', '.join(row.name for row in outcome.standings)}"
        opening = [tag("h2", "Verdict"), markup.statement(outcome.verdict), tag("p")]
        opening.append(_drawn(every.pop(0)))
        settings = {row.name: row.params for row in outcome.standings}
    elif isinstance(outcome, Evaluation):
        title, settings = f"Evaluation of {outcome.learner}", {}
        answer = markup.alert if outcome.verdict == "refuted" else markup.statement
        opening = [markup.caption(wording.evaluated(outcome)), answer(outcome.answer)]
        opening.append(
            tag("div.grid", *(_drawn(view) for view in every if isinstance(view, Picture)))
        )
        every = [view for view in every if not isinstance(view, Picture)]
        if outcome.certificates:
            opening += [tag("h2", "Fresh certificates"), markup.cards(outcome.certificates)]
    else:
        title = outcome.learner.summary() or outcome.learner.id
        opening = [markup.fitted(outcome)]
        if outcome.certificates:
            opening += [tag("h2", "Certificates"), markup.cards(outcome.certificates, True)]
        settings = {outcome.learner.id: outcome.learner.params()}
    every += [
        views.Figures(
            f"Settings of {name}", {key: format_value(value) for key, value in params.items()}
        )
        for name, params in settings.items()
        if params
    ]
    tables = [view for view in every if not isinstance(view, Picture)]
    pictures = [view for view in every if isinstance(view, Picture)]
    body = tag(
        "body.report",
        markup.heading(title),
        *opening,
        tag("div.grid", *map(_drawn, tables), markup.notes(outcome.notes)),
        tag("div.grid", *map(_drawn, pictures)),
        tag("h2", "To reproduce it"),
        tag("pre", command),
        markup.caption(f"Made by mlreg {version('mlreg')}."),
    )
    head = tag("head", _HEAD, tag("title", title), tag("style", Html(markup.STYLE)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _drawn(view: views.View) -> Html:
    if not isinstance(view, Picture):
        return markup.plain(view)
    spec, remarks = chart(view)
    svg = vl_convert.vegalite_to_svg(spec | {"width": 440, "height": 320}, allowed_base_urls=[])
    return tag("figure", markup.title(view.title), Html(svg), markup.caption(*remarks))
