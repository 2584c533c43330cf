"""Posts to the webhook, in the format of the service behind it."""

import re

from batchfc.config.schema import Notify
from batchfc.util import secrets

from .errors import Undelivered
from .payloads import Post, payload

MAX_SECONDS = 60
MAX_ANSWER_BYTES = 1 << 20
# The statuses that blame the post itself.
REFUSED_FOR_GOOD = (400, 413)
# By host and path. Slack's workflow triggers and Discord's Slack-compatible hooks, which end in /slack, are left out,
# as they take the generic format.
SERVICES = {
    "slack": r"hooks\.slack(-gov)?\.com/services/.+",
    "discord": r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/[^/]+/[^/]+/?",
    "google_chat": r"chat\.googleapis\.com/.+",
    "teams": r"[^/]+\.(logic\.azure|api\.powerplatform)\.com/.+",
}


def format_of(settings: Notify) -> str:
    if settings.webhook_format:
        return settings.webhook_format
    without_query = str(settings.webhook).partition("?")[0]
    host_and_path = re.sub(r"^https?://", "", without_query).replace(":443/", "/")
    for name, pattern in SERVICES.items():
        if re.fullmatch(pattern, host_and_path):
            return name
    return "generic"


def send(settings: Notify, post: Post) -> None:
    from batchfc.util import web

    format_name = format_of(settings)
    url = str(settings.webhook)
    if format_name == "discord":
        url = _awaiting_confirmation(url)
    text = secrets.scrub(post.text).strip()
    body = payload(format_name, post._replace(text=text))
    try:
        web.request("POST", url, MAX_ANSWER_BYTES, json=body, seconds=MAX_SECONDS)
    except web.WebError as error:
        raise Undelivered(str(error), for_good=error.status in REFUSED_FOR_GOOD) from None


def _awaiting_confirmation(url: str) -> str:
    """The URL with `wait=true`. Without it, Discord reports success for a message that it did not save."""
    place, _, query = url.partition("?")
    others = [pair for pair in query.split("&") if pair and not pair.startswith("wait=")]
    return place + "?" + "&".join([*others, "wait=true"])
