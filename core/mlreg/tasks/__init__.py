"""From a table to typed data: loading, splitting, preparation, and the four shared tasks."""

__all__: list[str] = []
