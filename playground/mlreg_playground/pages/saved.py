"""Saved model: open a model file, predict new rows with it, and check it on later ones."""

import mlreg
from mlreg.render import markup
from mlreg_playground import show, widgets, work
from mlreg_playground.pages import later


def page() -> None:
    show.html(markup.heading("Saved model: predict new rows, and check it on later ones"))
    later.waiting()
    uploads = widgets.files("A model file", "model")
    tab = widgets.tab("Tab", "tab", {"result": "Result", **later.TABS})
    if not uploads:
        return
    key = "model", uploads[0].digest
    result = work.done(key, lambda: mlreg.load(uploads[0].path))
    if tab == "result":
        show.outcome(result.page(), [*result.views()])
    else:
        (later.predict if tab == "predict" else later.check)(result, key)
