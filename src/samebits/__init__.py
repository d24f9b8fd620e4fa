"""Run a GPU computation anywhere, get the same bytes, and hand someone signed evidence of it."""
