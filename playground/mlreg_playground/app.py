"""The pages together, and what an error looks like."""

from importlib.resources import files

import streamlit as st

from mlreg.render import markup
from mlreg_playground import link, show
from mlreg_playground.pages import catalogue, compare, fit, theory

_STYLE = markup.STYLE + files(__package__).joinpath("app.css").read_text("utf-8")
_PAGES = {
    "fit": (fit.page, "scatter_plot"),
    "compare": (compare.page, "compare"),
    "theory": (theory.page, "function"),
    "catalogue": (catalogue.page, "menu_book"),
}


def main() -> None:
    st.set_page_config("mlreg playground", "📐", "wide")
    pages = {
        name: st.Page(
            draw,
            title=name.capitalize(),
            icon=f":material/{icon}:",
            url_path=name,
            default=name == "fit",
        )
        for name, (draw, icon) in _PAGES.items()
    }
    current = st.navigation(list(pages.values()), position="top")
    link.arrive(current.title, pages)
    st.html(f"<style>{_STYLE}</style>")
    top = st.empty()
    with show.guarded(lambda: st.button("Start again", on_click=link.restart)):
        current.run()
        if unread := link.unread():
            top.html(markup.alert(f"These parts of the link were not used: {', '.join(unread)}."))
