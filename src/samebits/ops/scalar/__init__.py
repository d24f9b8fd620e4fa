"""The elementwise primitives. CONTRIBUTING.md shows how to add one."""
