import gzip
import os
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from support import free_port
from support.website import Proxy, Website

from batchfc.util import secrets, web

ROWS = b"".join(b"2024-01-01,%d\n" % number for number in range(2000))
PACKED = gzip.compress(ROWS)
GZIP = {"Content-Encoding": "gzip"}
WHOLE = (200, ROWS, {})
PASSWORD = "pä@ss/w#rd:1"


def get(url, max_bytes=1 << 20, **options):
    return web.request("GET", url, max_bytes, **options)


def failure(url, method="GET", max_bytes=1 << 20, **options):
    with pytest.raises(web.WebError) as error:
        web.request(method, url, max_bytes, **options)
    return str(error.value)


@pytest.fixture
def secure(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    with closing(Website(certificate[0])) as site:
        yield site


@pytest.fixture
def proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with closing(Proxy()) as running:
        yield running


@pytest.fixture
def pauses(monkeypatch):
    """The seconds between attempts, which are noted and not waited."""
    noted = []
    monkeypatch.setattr(web, "time", SimpleNamespace(monotonic=time.monotonic, sleep=noted.append))
    return noted


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize("login", ["", f"me:{PASSWORD}@", f"me:{quote(PASSWORD, safe='')}@"])
def test_a_proxy_is_used_with_its_login_and_without_a_scheme(proxy, secure, website, monkeypatch, scheme, login):
    proxy.login = f"me:{PASSWORD}" if login else None
    for name in ("https_proxy", "http_proxy"):
        monkeypatch.setenv(name, f"{scheme}{login}127.0.0.1:{proxy.port}")
    assert get(f"{secure.url}/rows") == b"ok"
    assert get(f"{website.url}/rows") == b"ok"
    assert [request.path for request in proxy.requests] == [f"localhost:{secure.port}", f"{website.url}/rows"]
    assert "Proxy-Authorization" not in secure.requests[0].headers


def test_a_wrong_proxy_login_is_tried_once_and_stays_secret(proxy, secure, monkeypatch):
    proxy.login = "me:another"
    monkeypatch.setenv("https_proxy", f"me:{PASSWORD}@127.0.0.1:{proxy.port}")
    message = failure(secure.url)
    assert "the proxy cannot be used" in message and "407" in message
    assert len(proxy.requests) == 1
    assert secrets.scrub(PASSWORD) == secrets.HIDDEN


def test_no_proxy_can_name_a_port(proxy, website, monkeypatch):
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", f"localhost:{website.port}")
    assert get(website.url) == b"ok"
    assert not proxy.requests


def test_a_login_in_the_url_becomes_a_header(website):
    get(website.url.replace("://", "://Aladdin:open%20sesame@"))
    # The example in RFC 7617.
    assert website.requests[0].headers["Authorization"] == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="


@pytest.mark.parametrize(
    "cut",
    [
        (200, ROWS[:-4], {"Content-Length": len(ROWS)}),
        [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n2024\r\n"],
        (200, PACKED[: len(PACKED) // 2], GZIP),
        (200, PACKED[:-4], GZIP),
        [b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n", PACKED[:100]],
    ],
    ids=["short", "chunked", "half a gzip", "gzip without its end", "gzip of no length"],
)
def test_a_cut_body_is_fetched_again_and_never_passes_as_whole(website, cut):
    website.answers = [cut, (200, PACKED, GZIP)]
    assert get(website.url) == ROWS
    website.answers = [cut]
    assert "cut off" in failure(website.url)
    assert len(website.requests) == 2 + 4


@pytest.mark.parametrize("answer", [WHOLE, (200, PACKED, GZIP)], ids=["plain", "gzip"])
def test_the_size_limit_counts_unpacked_bytes(website, answer):
    website.answers = [answer]
    assert get(website.url, len(ROWS)) == ROWS
    assert "over the limit" in failure(website.url, max_bytes=len(ROWS) - 1)


@pytest.mark.parametrize("status", [429, 503])
def test_a_post_to_a_busy_server_is_repeated(website, status):
    website.answers = [(status, b"", {}), WHOLE]
    assert web.request("POST", website.url, 1 << 20, None, {"a": 1}) == ROWS
    assert [request.body for request in website.requests] == [b'{"a":1}'] * 2


@pytest.mark.parametrize("answer", [(500, b"", {}), [], (302, b"", {"Location": "/b"})], ids=["500", "none", "302"])
def test_a_post_that_may_have_counted_is_not_repeated(website, answer):
    website.answers = [answer, WHOLE]
    failure(website.url, "POST", json={})
    assert len(website.requests) == 1


def test_a_server_that_is_down_is_tried_with_growing_pauses(pauses, monkeypatch):
    monkeypatch.setattr(web, "BACKOFF", 1)
    assert "refused" in failure(f"http://127.0.0.1:{free_port()}/", "POST", json={})
    assert pauses == [1, 2, 4]


def test_retry_after_is_honoured_as_seconds_or_a_date(website, pauses):
    in_ten_minutes = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    website.answers = [(429, b"", {"Retry-After": value}) for value in (7, in_ten_minutes, "soon")] + [WHOLE]
    assert get(website.url) == ROWS
    assert pauses == [7, pytest.approx(600, abs=60), 0]


def test_a_wait_that_would_pass_the_deadline_is_not_begun(website, pauses):
    website.answers = [(503, b"", {"Retry-After": 120}), WHOLE]
    assert "asked to wait 120 seconds" in failure(website.url, seconds=60)
    assert not pauses


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["header", "body"])
def test_a_server_that_drips_bytes_meets_the_deadline(website, start):
    done = threading.Event()

    def drip(request):
        yield start
        while not done.wait(0.01):
            yield b"x"

    website.answers = [drip]
    try:
        assert "within 0.2 s" in failure(website.url, seconds=0.2)
    finally:
        done.set()


def test_there_need_be_no_deadline(website):
    assert get(website.url, seconds=float("inf")) == b"ok"


def test_a_refusal_is_explained_in_one_line_without_secrets(website):
    secrets.remember("a-header-value")
    page = "<style>p {}</style><p>No hook\n\0t0ken-in-the-path for a-header-value and s1gnature/in-query.</p>"
    website.answers = [(404, gzip.compress(page.encode()), GZIP | {"Content-Type": "text/html"})]
    message = failure(f"{website.url}/hook/t0ken-in-the-path?s=s1gnature%2Fin-query")
    assert message == "the server answered 404 Not Found: No hook *** for *** and ***."
