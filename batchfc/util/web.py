"""HTTP requests, with a deadline, retries and the environment's proxy."""

import base64
import gzip
import io
import re
import threading
import time
import urllib.parse
import urllib.request
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import urllib3
from markupsafe import Markup
from urllib3 import BaseHTTPResponse, exceptions

from batchfc.errors import BatchfcError

from . import secrets
from .wording import counted

TIMEOUT = urllib3.Timeout(connect=15, read=60)
BACKOFF = 0.5
"""Seconds before the second attempt. Each further pause is twice the last."""
MAX_ATTEMPTS = 4
MAX_REDIRECTS = 5
BLOCK_BYTES = 1 << 20
MAX_REFUSAL_BYTES = 1 << 20
MAX_EXPLANATION_CHARACTERS = 400
# The server did not act on the request, so even a post can be repeated.
BUSY = (429, 503)
# The server may have acted on it.
FAULTY = (500, 502, 504)
# Of the encodings, gzip alone is asked for, as `_body` can tell whether it is whole.
FIXED_HEADERS = {"Accept-Encoding": "gzip"}
# Discord's firewall refuses the names of some HTTP libraries.
DEFAULT_HEADERS = {"User-Agent": "batchfc"}
STYLE_OR_SCRIPT = re.compile(r"<(style|script)\b.*?(</\1>|\Z)", re.IGNORECASE | re.DOTALL)


class WebError(BatchfcError):
    """A request failed. The message does not hold the URL, which may be a secret."""

    def __init__(self, cause: str, status: int | None = None, transient: bool = False, retry_after: float = 0) -> None:
        super().__init__(secrets.scrub(cause))
        self.status = status
        self.transient = transient
        """Another attempt is safe, and may succeed."""
        self.retry_after = retry_after
        """The seconds that the server asked to be left alone."""


@dataclass(frozen=True)
class _Request:
    method: str
    url: str
    max_bytes: int
    headers: Mapping[str, str]
    json: Any
    form: Mapping[str, str] | None
    deadline: float

    @property
    def repeatable(self) -> bool:
        """Whether it does no harm if the server acts on it twice."""
        return self.method == "GET"

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


def request(
    method: str,
    url: str,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    *,
    form: Mapping[str, str] | None = None,
    seconds: float = 900,
) -> bytes:
    """The answer's whole body, or a WebError. `seconds` bounds all attempts and the pauses between them."""
    deadline = time.monotonic() + seconds
    wanted = _Request(method, url, max_bytes, headers or {}, json, form, deadline)
    outcome: Future[bytes] = Future()

    def fetch() -> None:
        try:
            outcome.set_result(_with_retries(wanted))
        except Exception as error:
            outcome.set_exception(error)

    # A socket's timeout starts again with each byte, and a name look-up has none. Only waiting from outside bounds
    # them, and an executor would not do, as Python waits for its threads at exit.
    threading.Thread(target=fetch, daemon=True).start()
    try:
        return outcome.result(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise WebError(f"the server gave no whole answer within {seconds:g} s") from None


def _with_retries(wanted: _Request) -> bytes:
    for attempt in range(MAX_ATTEMPTS - 1):
        try:
            return _attempt(wanted)
        except WebError as error:
            pause = max(error.retry_after, BACKOFF * 2**attempt)
            if not error.transient or pause >= wanted.seconds_left:
                raise
        time.sleep(pause)
    return _attempt(wanted)


def _attempt(wanted: _Request) -> bytes:
    try:
        url = urllib3.util.parse_url(wanted.url)
        with _pool(url) as pool, _send(pool, url, wanted) as response:
            if response.status >= 300:
                raise _refusal(response, wanted)
            if url.scheme == "https" and _went_by_plain_http(response):
                raise WebError("the server redirected to plain http")
            return _body(response, wanted.max_bytes, wanted)
    except (exceptions.HTTPError, ValueError) as error:
        raise _failure(error, wanted) from None


def _went_by_plain_http(response: BaseHTTPResponse) -> bool:
    redirects = response.retries.history if response.retries else ()
    return any(str(redirect.redirect_location).startswith("http:") for redirect in redirects)


def _pool(url: urllib3.util.Url) -> urllib3.PoolManager:
    """Through the proxy that the environment names for this URL, if any."""
    proxy = urllib.request.getproxies().get(str(url.scheme))
    if not proxy or urllib.request.proxy_bypass(url.netloc or ""):
        return urllib3.PoolManager()
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    secrets.remember_url(proxy)
    # Not by a URL parser, as people leave the @, / and # in a password unescaped.
    scheme, _, rest = proxy.partition("://")
    login, _, place = rest.rpartition("@")
    headers = {"Proxy-Authorization": _basic(login)} if login else {}
    return urllib3.ProxyManager(f"{scheme}://{place}", proxy_headers=headers)


def _basic(login: str) -> str:
    """The header's value for a URL's `user:password`."""
    user, _, password = login.partition(":")
    encoded = base64.b64encode(urllib.parse.unquote_to_bytes(f"{user}:{password}")).decode()
    secrets.remember(encoded)
    return f"Basic {encoded}"


def _send(pool: urllib3.PoolManager, url: urllib3.util.Url, wanted: _Request) -> BaseHTTPResponse:
    private = dict(wanted.headers)
    if url.auth:
        private["Authorization"] = _basic(url.auth)
    headers = urllib3.HTTPHeaderDict(DEFAULT_HEADERS)
    headers.update(private | FIXED_HEADERS)
    # urllib3 only follows redirects here. Its own retries would not cover the reading of the body.
    redirects = urllib3.Retry(
        connect=0,
        read=0,
        other=0,
        # A redirect would turn a post into a get, which would seem to succeed.
        redirect=MAX_REDIRECTS if wanted.repeatable else False,
        respect_retry_after_header=False,
        remove_headers_on_redirect=list(private),
    )
    options: dict[str, Any] = {"headers": headers, "retries": redirects, "timeout": TIMEOUT, "preload_content": False}
    if wanted.form:
        options |= {"fields": wanted.form, "encode_multipart": False}
    return pool.request(wanted.method, url._replace(auth=None).url, json=wanted.json, **options)


def _body(response: BaseHTTPResponse, max_bytes: int, wanted: _Request) -> bytes:
    _check_size(response.length_remaining or 0, max_bytes)
    # urllib3 would unpack a gzip stream that stops half way without complaint.
    gzipped = response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")
    try:
        body = _read(partial(response.read1, decode_content=not gzipped), max_bytes, wanted)
        if gzipped:
            return _read(gzip.GzipFile(fileobj=io.BytesIO(body)).read1, max_bytes, wanted)
    except (exceptions.HTTPError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise WebError(f"the answer was cut off or damaged: {error.args[0]}", transient=wanted.repeatable) from None
    return body


def _read(read_block: Callable[[int], bytes], max_bytes: int, wanted: _Request) -> bytes:
    body = io.BytesIO()
    while block := read_block(BLOCK_BYTES):
        body.write(block)
        _check_size(body.tell(), max_bytes)
        if wanted.seconds_left < 0:
            # Nobody waits for the rest any more.
            raise TimeoutError
    return body.getvalue()


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise WebError(f"the answer is over the limit of {max_bytes:,} bytes")


def _failure(error: Exception, wanted: _Request) -> WebError:
    """The error for a request that got no answer."""
    cause = error.reason if isinstance(error, exceptions.MaxRetryError) else error
    place = ""
    if isinstance(cause, exceptions.ProxyError):
        cause = cause.original_error
        place = "the proxy cannot be used: "
    never_sent = isinstance(cause, exceptions.ConnectTimeoutError)
    lost = isinstance(cause, exceptions.ReadTimeoutError | exceptions.ProtocolError | ConnectionError)
    text = place + str(cause).replace(wanted.url, "the URL")
    return WebError(text, transient=never_sent or (lost and wanted.repeatable))


def _refusal(response: BaseHTTPResponse, wanted: _Request) -> WebError:
    """The error for an answer whose status is no success."""
    retry_after = 0.0
    with suppress(exceptions.InvalidHeader):
        retry_after = urllib3.Retry().get_retry_after(response) or 0
    text = f"the server answered {response.status} {response.reason}"
    if retry_after:
        text += f" and asked to wait {counted(round(retry_after), 'second')}"
    if explanation := _explanation(response, wanted):
        text += f": {explanation}"
    transient = response.status in BUSY or (response.status in FAULTY and wanted.repeatable)
    return WebError(text, response.status, transient, retry_after)


def _explanation(response: BaseHTTPResponse, wanted: _Request) -> str:
    """What the body of a refusal says, as one short line without secrets."""
    try:
        text = _body(response, MAX_REFUSAL_BYTES, wanted).decode(errors="replace")
    except WebError:
        return ""
    if "html" in response.headers.get("Content-Type", ""):
        text = Markup(STYLE_OR_SCRIPT.sub("", text)).striptags()
    # Secrets go first, as one that is cut in two would not be recognised.
    text = secrets.scrub_echo(text, wanted.url)
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())[:MAX_EXPLANATION_CHARACTERS]
