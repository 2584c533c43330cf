"""HTTP requests, with timeouts, retries and the environment's proxy."""

import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import Any

import urllib3

from batchfc.errors import BatchfcError

TIMEOUT = urllib3.Timeout(connect=15, read=60)
BACKOFF = 0.5


class WebError(BatchfcError):
    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


def request(
    method: str, url: str, most_bytes: int, headers: Mapping[str, str] | None = None, json: Any = None
) -> bytes:
    """The answer's body. An error does not hold the URL, which may be a secret."""
    headers = dict(headers or {})
    retries = urllib3.Retry(
        total=6,
        connect=3,
        read=3,
        status=3,
        other=0,
        # A redirect would turn a post into a get, which would seem to succeed.
        redirect=5 if method == "GET" else False,
        backoff_factor=BACKOFF,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,
        remove_headers_on_redirect=list(headers),
    )
    try:
        parts = urllib3.util.parse_url(url)
        if parts.auth:
            headers |= urllib3.make_headers(basic_auth=urllib.parse.unquote(parts.auth))
            retries.remove_headers_on_redirect |= {"authorization"}
        proxy = (
            None
            if urllib.request.proxy_bypass(parts.host or "")
            else urllib.request.getproxies().get(str(parts.scheme))
        )
        with urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager() as pool:
            options: dict[str, Any] = {"retries": retries, "timeout": TIMEOUT, "preload_content": False}
            response = pool.request(method, url, headers=headers, json=json, **options)
            if response.status >= 300:
                raise WebError(f"the server answered {response.status} {response.reason}", response.status)
            steps = response.retries.history if response.retries else ()
            if parts.scheme == "https" and any(str(step.redirect_location).startswith("http:") for step in steps):
                raise WebError("the server redirected to plain http")
            if int(response.headers.get("Content-Length", 0)) > most_bytes:
                raise WebError(f"the answer is over the limit of {most_bytes:,} bytes")
            body = bytearray()
            for block in response.stream(1 << 20):
                body += block
                if len(body) > most_bytes:
                    raise WebError(f"the answer is over the limit of {most_bytes:,} bytes")
            return bytes(body)
    except urllib3.exceptions.HTTPError as error:
        raise WebError(str(getattr(error, "reason", None) or error).replace(url, "the URL")) from None
