"""The JSON that each chat service wants. A post's text holds users' names for things, so none of it may be markup."""

import bisect
import html
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

Payload = dict[str, Any]

# Breaks up a sequence that a service would act on and has no escape for. It shows as nothing.
ZERO_WIDTH_SPACE = "\u200b"
# Looks like a backtick, but cannot end a code block.
FALSE_BACKTICK = "\u02cb"
DISCORD_SUPPRESS_EMBEDS = 1 << 2


class Post(NamedTuple):
    text: str
    """Its first line is the headline."""
    state: str
    id: str | None = None
    link: str | None = None
    """The report's URL, which comes from the config and so may be a link."""


def _slack_escaped(text: str) -> str:
    """Slack reads <…> as a link or a mention."""
    return html.escape(text, quote=False)


def _broken_after(pattern: str, text: str) -> str:
    """With an invisible break after each match, so that the service does not act on it."""
    return re.sub(pattern, rf"\g<0>{ZERO_WIDTH_SPACE}", text, flags=re.IGNORECASE)


def _code_block(text: str) -> str:
    return f"```\n{text.replace('`', FALSE_BACKTICK)}\n```"


def _with_link(text: str, link: str | None) -> str:
    return f"{text}\n\nThe report: {link}" if link else text


def _generic(post: Post) -> Payload:
    # Hooks that copy Slack's, such as Mattermost's, call a whole channel on these bare words.
    text = _broken_after(r"@(?=(all|channel|everyone|here)\b)", post.text)
    payload = {"text": _slack_escaped(_with_link(text, post.link)), "state": post.state}
    if post.id:
        payload["id"] = post.id
    return payload


def _slack(post: Post) -> Payload:
    text = _slack_escaped(post.text)
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}]
    if post.link:
        link = f"<{_slack_escaped(post.link)}|Open the report>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link}})
    # Beside blocks, `text` is only what a notification shows.
    headline = text.partition("\n")[0]
    return {"text": headline, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False, "blocks": blocks}


def _discord(post: Post) -> Payload:
    content = _with_link(_code_block(post.text), post.link)
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": DISCORD_SUPPRESS_EMBEDS}


def _google_chat(post: Post) -> Payload:
    # Chat's syntax has no escapes, and its docs do not promise that a code block stops mentions and links.
    text = _broken_after(r"<|:(?=//)|\bwww(?=\.)", post.text)
    return {"text": _with_link(_code_block(text), post.link)}


def _teams(post: Post) -> Payload:
    # A TextBlock is Markdown. A TextRun is not, though it does fill in {{DATE(…)}}.
    lines = _broken_after(r"\{(?=\{)", post.text).splitlines()
    runs = [{"type": "TextRun", "text": line, "weight": "default"} for line in lines if line.strip()]
    runs[0]["weight"] = "bolder"
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": [{"type": "RichTextBlock", "spacing": "small", "inlines": [run]} for run in runs],
    }
    if post.link:
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open the report", "url": post.link}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    # A flow of the user's own has the same kind of URL, and may read the generic fields.
    return _generic(post) | {"type": "message", "attachments": [attachment]}


def _characters(text: str) -> int:
    """As JavaScript counts them, which is the stricter way: an emoji is two."""
    return len(text.encode("utf-16-le")) // 2


def _json_bytes(payload: Payload) -> int:
    return len(json.dumps(payload))


class Format(NamedTuple):
    build: Callable[[Post], Payload]
    size: Callable[[Payload], int]
    """Of the part that the service limits."""
    max_size: int


FORMATS = {
    "generic": Format(_generic, size=lambda payload: _characters(payload["text"]), max_size=3500),
    "slack": Format(_slack, size=lambda payload: _characters(payload["blocks"][0]["text"]["text"]), max_size=3000),
    "discord": Format(_discord, size=lambda payload: _characters(payload["content"]), max_size=2000),
    "google_chat": Format(_google_chat, size=_json_bytes, max_size=32_000),
    # Microsoft gives 28 KB, which includes what Teams adds. Users have seen posts fail from 21 KB.
    "teams": Format(_teams, size=_json_bytes, max_size=20_000),
}


def payload(format_name: str, post: Post) -> Payload:
    """The JSON to post, with as much of the text as fits. Size is measured after escaping. The link is never cut."""
    service = FORMATS[format_name]
    whole = service.build(post)
    if service.size(whole) <= service.max_size:
        return whole

    def cut_to(length: int) -> Payload:
        return service.build(post._replace(text=post.text[:length] + "…"))

    lengths = range(1, len(post.text))
    longest = bisect.bisect_right(lengths, service.max_size, key=lambda length: service.size(cut_to(length)))
    return cut_to(longest)
