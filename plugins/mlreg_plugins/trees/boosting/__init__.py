"""Gradient boosting of histogram trees."""

__all__: list[str] = []
