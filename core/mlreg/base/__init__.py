"""Errors, array types, settings and records: what every other layer is written with."""

__all__: list[str] = []
