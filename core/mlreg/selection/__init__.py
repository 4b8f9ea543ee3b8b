"""Model selection: criteria, the search over settings, and cross-validation."""

__all__: list[str] = []
