"""A verdict on any kind of evidence: `samebits.verify`, which `samebits verify` calls too.

Each kind has a module here, with a `judge(path, request)` that returns a `Verdict` or raises
`Rejected`, and a line in `kinds`.
"""
