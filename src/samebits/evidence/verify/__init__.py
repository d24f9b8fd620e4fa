"""Whether one bundle is authentic, and shows agreement.

`verification` applies `authenticity`, `consistency` and `rules`, in that order, and `replayed`
adds a replay.
"""
