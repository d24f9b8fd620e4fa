from samebits.pipeline.stretches import prepare
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    prepare(settings, folder)
