"""Views and results as terminal text, charts and HTML, for every front end."""

__all__: list[str] = []
