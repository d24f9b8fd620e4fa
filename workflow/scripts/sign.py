from samebits.pipeline.sign import sign
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    sign(settings, folder)
