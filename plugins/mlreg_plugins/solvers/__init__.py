"""Solvers and numerical pieces that several families share."""

__all__: list[str] = []
