"""Each stand-in for a service refuses what the service's docs say that it refuses."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from support.project import seasonal, series
from typer.testing import CliRunner

from batchfc.cli.commands import app
from batchfc.commands.check import check
from batchfc.config.schema import Notify
from batchfc.notify import heartbeat, webhook
from batchfc.notify.errors import Undelivered
from batchfc.notify.payloads import Post

REPORT = "https://example.com/latest/"
NAME = "<!channel> <users/all> @everyone ``` *a* [b](https://c.example) {{DATE(2020-01-01T00:00:00Z)}}"
ACCEPTED = (200, b"ok", {})


def slack(request):
    sections = [block["text"]["text"] for block in json.loads(request.body)["blocks"]]
    return ACCEPTED if all(1 <= len(text) <= 3000 for text in sections) else (400, b"invalid_blocks", {})


def discord(request):
    content = json.loads(request.body).get("content")
    if not content:
        return 400, b'{"message": "Cannot send an empty message", "code": 50006}', {}
    return ACCEPTED if len(content) <= 2000 else (400, b'{"content": ["Must be 2000 or fewer in length."]}', {})


def google_chat(request):
    if unknown := sorted(set(json.loads(request.body)) - {"text", "cardsV2", "thread"}):
        return 400, f"Invalid JSON payload received. Unknown name {unknown[0]!r}".encode(), {}
    return ACCEPTED if len(request.body) <= 32_000 else (400, b"Message is too long", {})


def teams(request):
    """The real one mostly answers 202, and only its workflow then fails on these points."""
    post = json.loads(request.body)
    cards = [
        item
        for item in post.get("attachments", [])
        if item["contentType"] == "application/vnd.microsoft.card.adaptive"
        and item["content"]["type"] == "AdaptiveCard"
        and "contentUrl" in item
    ]
    is_card = post.get("type") == "message" and len(cards) == 1
    return (202, b"", {}) if is_card and len(request.body) <= 28_000 else (400, b"The workflow failed", {})


SERVICES = {"slack": slack, "discord": discord, "google_chat": google_chat, "teams": teams, "generic": ACCEPTED}


def posted(website, service, text=f"FAILED: {NAME}\n\n- {NAME}", query=""):
    website.answers = [SERVICES[service]]
    settings = Notify(webhook=f"{website.url}/hook{query}", webhook_format=service)
    webhook.send(settings, Post(text, "failed", "an-id", REPORT))
    return json.loads(website.requests[-1].body)


def as_seen(text):
    return text.replace("\u200b", "").replace("\u02cb", "`")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("hooks.slack.com/services/T0/B0/x", "slack"),
        ("hooks.slack.com/triggers/T0/1/x", "generic"),
        ("discord.com/api/webhooks/1/x?thread_id=2", "discord"),
        ("canary.discordapp.com/api/v10/webhooks/1/x", "discord"),
        ("discord.com/api/webhooks/1/x/slack", "generic"),
        ("chat.googleapis.com/v1/spaces/A/messages?key=k&token=t", "google_chat"),
        ("prod-07.westeurope.logic.azure.com:443/workflows/1/triggers/manual/paths/invoke?sig=s", "teams"),
        ("default1.2d.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/1", "teams"),
        ("example.com/chat.googleapis.com/x", "generic"),
        ("[your-host]/x", "generic"),
    ],
)
def test_the_service_is_told_from_the_url(url, expected):
    assert webhook.format_of(Notify(webhook=f"https://{url}")) == expected


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("filler", ["<&>", "📈", "a\n"], ids=["escapes", "wide", "lines"])
def test_a_long_post_is_cut_to_the_limit_and_keeps_its_link(website, service, filler):
    sent = json.dumps(posted(website, service, "FAILED: d\n" + filler * 20_000), ensure_ascii=False)
    assert "FAILED: d" in sent and "…" in sent and REPORT in sent
    assert len(sent) > 900


def test_slack_gets_plain_text(website):
    post = posted(website, "slack")
    text, link = (block["text"] for block in post["blocks"])
    assert text["type"] == "plain_text" and "- &lt;!channel&gt;" in text["text"]
    assert link["text"] == f"<{REPORT}|Open the report>"
    assert post["mrkdwn"] is False and "<" not in post["text"]


def test_discord_gets_a_code_block_that_mentions_nobody(website):
    post = posted(website, "discord", query="?thread_id=2&wait=false")
    before, block, after = post["content"].split("```")
    assert not before and NAME in as_seen(block) and after.endswith(REPORT)
    assert post["allowed_mentions"] == {"parse": []}
    assert parse_qs(urlsplit(website.requests[0].path).query) == {"thread_id": ["2"], "wait": ["true"]}
    assert website.requests[0].headers["User-Agent"] == "batchfc"


def test_google_chat_gets_a_code_block_without_mentions_or_links(website):
    before, block, after = posted(website, "google_chat")["text"].split("```")
    assert not before and NAME in as_seen(block) and after.endswith(REPORT)
    assert not re.search("<users/|://", block)


def test_teams_gets_a_card_without_markdown(website):
    card = posted(website, "teams")["attachments"][0]["content"]
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}
    lines = [run["text"] for block in card["body"] for run in block["inlines"]]
    assert [as_seen(line) for line in lines] == [f"FAILED: {NAME}", f"- {NAME}"]
    assert "{{" not in "".join(lines)
    assert card["actions"][0]["url"] == REPORT


def test_any_other_url_gets_text_state_and_id(website):
    assert posted(website, "generic", "OK: <d> of @here") == {
        "text": f"OK: &lt;d&gt; of @\u200bhere\n\nThe report: {REPORT}",
        "state": "failed",
        "id": "an-id",
    }


def test_check_posts_only_when_asked_and_never_pings(project, website):
    website.answers = [google_chat]
    project.settings["notify"] = {"webhook": f"{website.url}/a/s3cret-path", "heartbeat": f"{website.url}/a/key"}
    project.dataset(series(seasonal(30)))
    assert all(line.ok for line in check(project.config, project.now))
    assert not website.requests

    (refusal,) = (line.text for line in check(project.config, project.now, send_test_post=True) if not line.ok)
    assert "400 Bad Request: Invalid JSON payload received. Unknown name 'state'" in refusal

    project.settings["notify"]["webhook_format"] = "google_chat"
    result = CliRunner().invoke(app, ["check", "--send-test-post", "--config", str(project.saved())])
    assert result.exit_code == 0 and "a test was accepted" in result.output
    assert [request.path for request in website.requests] == ["/a/s3cret-path"] * 2


def test_the_webhook_is_retried_and_the_heartbeat_needs_health(project, website):
    project.settings["notify"] = {"webhook": f"{website.url}/hook/s3cret-path", "heartbeat": f"{website.url}/ping"}
    website.answers = [(500, b"Nothing listens at /hook/s3cret-path", {}), ACCEPTED]
    failure = project.dataset(series(seasonal(30)), name="<!channel>", models="theta").failure()
    assert failure.endswith("Nothing listens at /***")
    project.run()
    project.later(days=200).failure()
    assert [request.path[:5] for request in website.requests] == ["/hook", "/hook", "/ping", "/hook"]
    post = json.loads(website.requests[-1].body)
    assert post["state"] == "failed" and "FAILED: &lt;!channel&gt;" in post["text"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, b"OK (not found)", {}), "knows no check"),
        ((200, b"OK (rate limited)", {}), "too many"),
        ((404, b"not found", {}), "404"),
    ],
)
def test_a_ping_that_did_not_count_raises(website, answer, cause):
    website.answers = [answer]
    with pytest.raises(Undelivered, match=cause):
        heartbeat.ping(website.url)


def test_a_lost_heartbeat_fails_the_run_and_the_next_run_pings_again(project, website):
    project.settings["notify"] = {"heartbeat": f"{website.url}/a-wrong-key"}
    website.answers = [(200, b"OK (not found)", {}), (200, b"OK", {})]
    assert "Correct [notify] heartbeat" in project.dataset(series(seasonal(30)), models="naive").failure()
    project.run()
    assert len(website.requests) == 2
