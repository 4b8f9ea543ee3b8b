"""Times to an event, of which some are known only in part."""

__all__: list[str] = []
