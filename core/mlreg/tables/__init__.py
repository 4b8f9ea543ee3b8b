"""From a file or a frame to columns whose cells have a meaning."""

__all__: list[str] = []
