"""A file a page. Each has a `page` function, which draws it from the state in the URL."""

__all__: list[str] = []
