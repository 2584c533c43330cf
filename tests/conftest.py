import compileall
import gc
import json
import shutil
import signal
import ssl
import sys
from pathlib import Path

import pytest
import trustme
from hypothesis import settings
from support import postgres, require, shortcuts
from support.inbox import Inbox
from support.project import Project
from support.website import Website
from threadpoolctl import threadpool_limits

import batchfc
from batchfc import cli
from batchfc.cli import terminal
from batchfc.util import isolation, secrets, web

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
threadpool_limits(1)
# Lower than a command's, as the tests leave far more cycles behind.
gc.set_threshold(100_000)


def pytest_sessionstart():
    # Where Python is told to write no bytecode, as in many containers, each child process would compile batchfc again.
    compileall.compile_dir(Path(batchfc.__file__).parent, quiet=2)


def pytest_collection_finish():
    # The modules and the tests stay to the end, so the garbage collector need not go through them again and again.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shared_work(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch, isolation.Child() as renderer:
        shortcuts.copy_new_sqlite_files(monkeypatch, tmp_path_factory.mktemp("template"))
        shortcuts.share_compiled_statements(monkeypatch)
        shortcuts.draw_in(monkeypatch, renderer)
        yield


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())
    monkeypatch.setattr(web, "BACKOFF", 0)


@pytest.fixture(scope="session")
def server():
    require(postgres.programs(), "PostgreSQL")
    running = postgres.Postgres()
    yield running
    running.close()


@pytest.fixture(scope="session")
def migrated_database(server):
    """Its name, as a template for others."""
    return shortcuts.migrated(server.create(), server.folder).url.database


@pytest.fixture(scope="session")
def chromium():
    return require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")


@pytest.fixture(scope="session")
def soffice():
    return require(shutil.which("soffice"), "LibreOffice")


@pytest.fixture
def project(tmp_path):
    """On SQLite, for what never reaches the store's dialect."""
    return Project(tmp_path / "project")


@pytest.fixture(params=["sqlite", "postgresql"])
def job(request, tmp_path):
    """On each database in turn."""
    if request.param == "sqlite":
        return Project(tmp_path / "job")
    template = request.getfixturevalue("migrated_database")
    return Project(tmp_path / "job", request.getfixturevalue("server").create(template))


@pytest.fixture
def command(project, capsys, monkeypatch):
    """As `project.call`, but in this process, which saves an interpreter's start. Gives what it printed."""
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(terminal.log, name, getattr(terminal.log, name))
    monkeypatch.setattr(cli, "tune", lambda: None)
    level = terminal.log.level
    on_sigterm = signal.getsignal(signal.SIGTERM)

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["batchfc", *arguments, "--config", str(project.saved())])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        assert ended.value.code == status and "Traceback" not in printed.err, printed.err
        return printed

    yield call
    terminal.log.setLevel(level)
    signal.signal(signal.SIGTERM, on_sigterm)


@pytest.fixture(scope="session")
def from_r():
    return json.loads((Path(__file__).parent / "fixtures/from_r.json").read_text())


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A server's TLS context for localhost, and the file of the authority that signed it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    path = tmp_path_factory.mktemp("tls") / "authority.pem"
    authority.cert_pem.write_to_path(path)
    return context, str(path)


@pytest.fixture
def inbox():
    box = Inbox().start()
    yield box
    box.stop()


@pytest.fixture
def website():
    site = Website()
    yield site
    site.close()
