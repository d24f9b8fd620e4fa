import sys

from samebits.errors import SamebitsError
from samebits.gate.checking import PASSED, run_gate
from samebits.pipeline.workflow import logged
from samebits.terminal import progress, report_error

with logged(snakemake.log[0]):
    try:
        run_gate(progress)
    except SamebitsError as error:
        sys.exit(report_error(error))
print(PASSED)
