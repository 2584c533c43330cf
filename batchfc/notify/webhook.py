"""A JSON post that Slack-style hooks accept."""

from typing import Any

from batchfc import secrets

from .smtp import Undelivered

MOST_CHARACTERS = 3500


def post(url: str, text: str, **fields: Any) -> None:
    from batchfc import web

    # Slack reads <…> as a link or a mention, so a series' name could otherwise ping a whole channel.
    escaped = secrets.scrub(text)[:MOST_CHARACTERS].replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    try:
        web.request("POST", url, 1 << 20, json={"text": escaped, **fields})
    except web.WebError as error:
        raise Undelivered(f"the webhook failed: {error}", for_good=error.status in (400, 413)) from None
