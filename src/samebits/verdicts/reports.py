"""`--report` for a claim that is signed as one file."""

from collections.abc import Sequence

from samebits.atomic import write_output
from samebits.evidence.render.claims import Fact, Table, shown
from samebits.evidence.signing.receipts import Signed
from samebits.terminal import progress
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict


def write_report(
    request: Request,
    verdict: Verdict,
    signed: Signed,
    found: Sequence[Fact] = (),
    more: Sequence[Table] = (),
) -> None:
    """If one was asked for. `found` and `more` are what the replay adds to the claim.

    `request.check_report` must have allowed the page's path.
    """
    if request.report:
        from samebits.evidence.render.report.page import render

        sentence, facts, tables = shown(signed.statement)
        tables += more
        page = render(
            "claim.html",
            verdict=verdict,
            sentence=sentence,
            facts=facts,
            tables=tables,
            found=found,
        )
        write_output(request.report, page.encode())
        progress(f"wrote {request.report}")
