"""How computations run: compiled, on several threads, and watched."""

__all__: list[str] = []
