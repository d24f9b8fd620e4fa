"""Records, and the signed bundle that carries them.

Each package may import from those before it: `format`, `signing`, `verify`, `compare`, `render`.
Nothing here imports wgpu, Snakemake or NumPy, so verifying is quick and needs no driver.
"""
