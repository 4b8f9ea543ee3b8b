"""Numerical methods that several families share. They are private."""

__all__: list[str] = []
