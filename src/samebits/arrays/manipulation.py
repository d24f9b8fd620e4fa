"""Other arrangements of the same elements."""

__all__: list[str] = []
