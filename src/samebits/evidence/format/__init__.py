"""What a bundle holds, and how it is read. docs/bundle-format.md gives the format."""
