from samebits.pipeline.sign import write_manifest
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    write_manifest(settings, folder)
