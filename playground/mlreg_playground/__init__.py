"""Whatever is drawn in a browser: the playground and the report."""

__all__: list[str] = []
