"""Many verified bundles as one grid, and what changed between runs."""
