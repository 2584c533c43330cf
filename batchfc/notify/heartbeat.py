"""Tells an outside monitor that all is well."""

from .errors import Undelivered

MAX_SECONDS = 30
MAX_ANSWER_BYTES = 1 << 20
# healthchecks.io answers a ping that it ignored with status 200 all the same. Only the body tells.
IGNORED = {
    b"OK (not found)": "the monitor knows no check at that URL. Correct [notify] heartbeat.",
    b"OK (rate limited)": "the monitor ignored the ping, as it gets too many. Give this job a check of its own.",
}


def ping(url: str) -> None:
    """Fetches the monitor's URL. Raises Undelivered if the ping did not count."""
    from batchfc.util import web

    try:
        answer = web.request("GET", url, MAX_ANSWER_BYTES, seconds=MAX_SECONDS)
    except web.WebError as error:
        raise Undelivered(str(error)) from None
    if cause := IGNORED.get(answer.strip()):
        raise Undelivered(cause)
