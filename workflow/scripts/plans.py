from samebits.pipeline.prepare import prepare
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    prepare(settings, folder)
