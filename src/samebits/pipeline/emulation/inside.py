"""What a guest's Python runs: inside.py FOLDERS CASES, each a list in JSON.

It prints a line of JSON that says what it is, then one for each case. The first of the folders has
the guest's own NumPy; the others are the host's, for what is pure Python.
"""

import json
import platform
import sys


def main(folders: list[str], names: list[str]) -> None:
    sys.path += folders
    import numpy

    software = f"Python {platform.python_version()}, NumPy {numpy.__version__}"
    print(json.dumps({"machine": platform.machine(), "software": software}))
    if not names:
        return
    from samebits.cases.builtin import builtin_cases

    for case in builtin_cases():
        if case.reference and case.name in names:
            result = case.reference().result
            outputs = [output.hex() for output in result.outputs]
            status = [int(result.count), int(result.flags)]
            print(json.dumps({"case": case.name, "outputs": outputs, "status": status}))


if __name__ == "__main__":
    main(*map(json.loads, sys.argv[1:]))
