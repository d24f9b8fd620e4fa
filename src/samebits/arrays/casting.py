"""The types, and the ways between them."""

__all__: list[str] = []
