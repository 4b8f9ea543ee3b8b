"""Learning in batches, from data of any length."""

__all__: list[str] = []
