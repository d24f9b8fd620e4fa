"""Linear layers and convolutions."""

__all__: list[str] = []
