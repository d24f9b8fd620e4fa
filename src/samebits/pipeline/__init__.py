"""A run, from its settings through Snakemake's jobs to a signed bundle, and its replay."""
