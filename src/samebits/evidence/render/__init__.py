"""A verification or a comparison as terminal text, JSON, Markdown or HTML."""
