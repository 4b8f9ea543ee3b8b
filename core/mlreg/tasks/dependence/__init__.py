"""What a table shows of how its rows came about: units, duplicates, drift and chosen labels."""

__all__: list[str] = []
