"""The library's benchmark. docs/benchmark.md gives its method and the format of its results.

`rows` lists the work and its targets, and `measure` runs one row: it draws inputs with `data`,
times them with `timing` beside one of the `peers`, and has `check` hold the result to the
reference. `report` and `chart` show what was found.
"""
