"""The built-in plugins: one subpackage and one entry point for each family."""

__all__: list[str] = []
