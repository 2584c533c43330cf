from pathlib import Path

import pytest
from support.project import series
from support.website import Website

ROWS = series([1.0, 2.0, 3.0]).to_csv(index=False).encode()


@pytest.fixture
def secure(certificate):
    site = Website(certificate[0])
    yield site
    site.close()


def test_a_url_is_retried_and_sent_its_header(project, secure, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    monkeypatch.setenv("TOKEN", "t0ps3cret")
    secure.answers = [(503, b"", {}), (200, ROWS, {})]
    project.dataset(None, source=f"{secure.url}/rows", headers={"Authorization": "Bearer ${TOKEN}"}).run()
    assert project.values() == [1, 2, 3]
    assert [headers["Authorization"] for _, headers, _ in secure.requests] == ["Bearer t0ps3cret"] * 2


def test_an_unknown_certificate_is_refused(project, secure):
    assert "certificate" in project.dataset(None, source=secure.url).failure().lower()
    assert not secure.requests


def test_a_redirect_to_another_server_gets_no_header_and_may_not_be_plain(
    project, secure, website, certificate, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    secure.answers = [(302, b"", {"Location": website.url})]
    website.answers = [(200, ROWS, {})]
    assert "plain http" in project.dataset(None, source=secure.url, headers={"X-Key": "t0ps3cret"}).failure()
    assert "X-Key" not in website.requests[0][1]


@pytest.mark.parametrize(
    "answer",
    [(404, b"", {}), (200, ROWS[:-4], {"Content-Length": len(ROWS)}), (200, b"<html>Sign in</html>", {})],
    ids=["404", "cut off", "page"],
)
def test_a_failed_download_stores_nothing_and_keeps_its_key(project, website, answer):
    website.answers = [answer]
    assert "k3y-in-query" not in project.dataset(None, source=f"{website.url}/rows?api_key=k3y-in-query").failure()
    assert project.values() == []
    assert project.open_alerts().rule.tolist() == ["source_failed"]


def test_a_file_that_changes_while_it_is_read_waits_for_the_next_run(project, monkeypatch):
    project.dataset(series([1.0, 2.0]))
    read_bytes = Path.read_bytes

    def read_during_export(path):
        data = read_bytes(path)
        if path.name == "d.csv":
            path.write_bytes(ROWS)
        return data

    with monkeypatch.context() as patched:
        patched.setattr(Path, "read_bytes", read_during_export)
        project.run()
    assert project.values() == []
    project.run()
    assert project.values() == [1, 2, 3]
