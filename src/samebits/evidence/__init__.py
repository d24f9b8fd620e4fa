"""Records, and the signed bundle that carries them. docs/bundle-format.md gives the format.

Nothing here imports wgpu, Snakemake or NumPy, so verifying is quick and needs no driver.
"""
