"""Records, and the signed bundle that carries them. docs/bundle-format.md gives the format.

The format: `records`, `outcomes`, `oracles`, `exceptions`, `manifest` and `bundle`.
Signing: `keys`, `envelope`, `timestamp` and `signing`.
Verifying: `verification` calls `archive`, `authenticity`, `contents`, `consistency` and `verdict`
in that order, and `replayed` adds a replay. `summary`, `controls`, `display` and `report` show it.
Comparing: `comparison`, `differences` and `changes`, shown by `overview`, `hardware` and `report`.

Nothing here imports wgpu, Snakemake or NumPy, so verifying is quick and needs no driver.
"""
