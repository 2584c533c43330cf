"""The config's secrets, and their removal from any text that leaves the process."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

HIDDEN = "***"
URL_PASSWORD = re.compile(r"^([a-zA-Z][\w+.-]*://[^:/]*:)(.+)(@[^@]*)$", re.DOTALL)
# A shorter secret is hidden only as a whole word, or it would blot out letters all over the text.
MIN_LENGTH_INSIDE_WORDS = 8
# A shorter piece of a URL is taken for a word, such as "messages".
MIN_KEY_LENGTH = 12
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
    return _hide(text, _known)


def scrub_echo(text: str, url: str) -> str:
    """For a server's answer, which may quote any one piece of the URL, such as the token that ends a hook's path."""
    parts = urlsplit(url)
    pieces = [*parts.path.split("/"), *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    keys = {form for piece in pieces if len(piece) >= MIN_KEY_LENGTH for form in (piece, unquote(piece))}
    return _hide(text, _known | keys)


def _hide(text: str, hidden: set[str]) -> str:
    for secret in sorted(hidden, key=len, reverse=True):
        if len(secret) >= MIN_LENGTH_INSIDE_WORDS:
            text = text.replace(secret, HIDDEN)
        else:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
    return text


def public_url(url: str) -> str:
    """Without its login and query, so that it also stays the same when a key is changed."""
    return scrub(re.sub(r"://[^/]*@", "://", url.partition("?")[0]))
