"""Whole jobs: run, stream and compare, and their results."""

__all__: list[str] = []
