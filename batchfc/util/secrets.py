"""The config's secrets, and their removal from any text that leaves the process."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

HIDDEN = "***"
URL_PASSWORD = re.compile(r"^(?P<before>[a-zA-Z][\w+.-]*://[^:/]*:)(?P<password>.+)(?P<after>@[^@]*)$", re.DOTALL)
SECRET_PARAMETER = re.compile("pass|pwd|key|token|secret|sig|auth|odbc", re.IGNORECASE)
# A shorter secret is hidden only as a whole word, or it would blot out letters all over the text.
MIN_LENGTH_INSIDE_WORDS = 8
# A shorter piece of a URL is taken for a word, such as "messages".
MIN_KEY_LENGTH = 12
_known: set[str] = set()


def remember(secret: str) -> None:
    """From now on `scrub` hides it, also in the forms that it takes in a URL."""
    forms = [secret, secret.strip(), unquote(secret), quote(secret, safe="")]
    _known.update(form for form in forms if form.strip())


def remember_url(url: str) -> None:
    """Its password, and whatever in its query could be a key."""
    if match := URL_PASSWORD.match(url):
        remember(match["password"])
    if query := url.partition("?")[2]:
        remember(query)
        for key, value in parse_qsl(query):
            if SECRET_PARAMETER.search(key):
                remember(value)


def scrub(text: str) -> str:
    return _hide(text, _known)


def scrub_echo(text: str, url: str) -> str:
    """For a server's answer, which may quote any one piece of the URL, such as the token that ends a hook's path."""
    parts = urlsplit(url)
    query_values = [pair.partition("=")[2] for pair in parts.query.split("&")]
    hidden = set(_known)
    for piece in parts.path.split("/") + query_values:
        if len(piece) >= MIN_KEY_LENGTH:
            hidden |= {piece, unquote(piece)}
    return _hide(text, hidden)


def _hide(text: str, hidden: set[str]) -> str:
    for secret in sorted(hidden, key=len, reverse=True):
        if len(secret) >= MIN_LENGTH_INSIDE_WORDS:
            text = text.replace(secret, HIDDEN)
        else:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
    return text


def public_url(url: str) -> str:
    """A URL to show or store. It has no login or query, so it also stays the same when a key is changed."""
    without_query = url.partition("?")[0]
    return scrub(re.sub(r"://[^/]*@", "://", without_query))
