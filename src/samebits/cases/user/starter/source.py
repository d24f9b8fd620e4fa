"""Where this copy of samebits was installed from, as its installer recorded it (PEP 610)."""

import json
from importlib.metadata import distributions
from urllib.parse import quote, urlencode, urlsplit

# All of a URL's own marks. A brace is escaped, so GitHub never sees one of its expressions.
_MARKS = "%/:@+,;=[]"


def requirement() -> str | None:
    """What pip can install this copy by on another machine, if anything. It has no credentials."""
    records = (each.read_text("direct_url.json") for each in distributions(name="samebits"))
    record = json.loads(next(records, None) or "{}")
    parts = urlsplit(record.get("url", ""))
    # A query may be a token, and the URL is of no use without it.
    if not parts.hostname or parts.scheme == "file" or parts.query:
        return None
    user = "git@" if parts.scheme == "ssh" and parts.username == "git" else ""
    url = f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    options = {
        "sha256": record.get("archive_info", {}).get("hashes", {}).get("sha256"),
        "subdirectory": record.get("subdirectory"),
    }
    fragment = urlencode({key: value for key, value in options.items() if value}, safe="/")
    return f"samebits @ {quote(url, _MARKS)}{'#' if fragment else ''}{fragment}"
