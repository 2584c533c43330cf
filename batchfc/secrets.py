"""The config's secrets, and their removal from any text that leaves the process."""

import re
from urllib.parse import parse_qsl, quote, unquote

HIDDEN = "***"
URL_PASSWORD = re.compile(r"^([a-zA-Z][\w+.-]*://[^:/]*:)(.+)(@[^@]*)$", re.DOTALL)
_known: set[str] = set()


def remember(secret: str) -> None:
    _known.update(form for form in (secret, secret.strip(), unquote(secret), quote(secret, safe="")) if form.strip())


def remember_url(url: str) -> None:
    """Its password, and whatever in its query could be a key."""
    if match := URL_PASSWORD.match(url):
        remember(match[2])
    if query := url.partition("?")[2]:
        remember(query)
        for key, value in parse_qsl(query):
            if re.search("pass|pwd|key|token|secret|sig|auth|odbc", key, re.IGNORECASE):
                remember(value)


def scrub(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        # A short secret is hidden only as a whole word, or it would blot out letters all over the text.
        text = (
            text.replace(secret, HIDDEN)
            if len(secret) >= 8
            else re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        )
    return text


def public_url(url: str) -> str:
    """Without its login and query, so that it also stays the same when a key is changed."""
    return scrub(re.sub(r"://[^/]*@", "://", url.partition("?")[0]))
