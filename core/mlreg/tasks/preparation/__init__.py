"""From a table's columns to a matrix, learned from the training rows alone."""

__all__: list[str] = []
