from samebits.suite.sign import sign
from samebits.suite.workflow import job

with job(snakemake) as (settings, folder):
    sign(settings, folder)
