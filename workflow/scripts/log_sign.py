from samebits.pipeline.stretches import sign
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    sign(settings, folder)
