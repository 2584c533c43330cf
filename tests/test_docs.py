"""Follows each page of the manual as a new user would."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from batchfc.cli.commands import app
from batchfc.config import reference
from batchfc.config.load import validate
from batchfc.export.tables import TABLES
from batchfc.models import KINDS
from batchfc.monitor.findings import RULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(toml|csv|console|python)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
A_DATASET = {"datasets": {"d": {"source": "d.csv", "frequency": "daily", "horizon": 1}}}


def text(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "example", "example")
    for name in re.findall(r"\$\{(\w+)\}", page.read_text()):
        monkeypatch.setenv(name, "https://example.com/hook" if name.endswith("URL") else "a-long-secret")
    names = {}
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "toml":
            assert validate(A_DATASET | tomllib.loads(body), tmp_path, page.name)
        elif language == "python":
            exec(body, names)
        for line in body.splitlines() if language == "console" else ():
            result = CliRunner().invoke(app, shlex.split(line.removeprefix("$ batchfc ")), catch_exceptions=False)
            assert result.exit_code == 0, (line, result.output)


def test_the_config_reference_is_current():
    assert text("config.md") == reference.page() + "\n", "run `make docs`"


def test_every_command_option_rule_table_and_model_is_in_the_manual():
    commands = dict(typer.main.get_command(app).commands)
    commands |= {f"dataset {name}": command for name, command in commands.pop("dataset").commands.items()}
    for name, command in commands.items():
        (row,) = [line for line in text("commands.md").splitlines() if line.startswith(f"| `batchfc {name}")]
        options = [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
        assert command.help and [option for option in options if option not in row] == ["--config"]
    for page, names in (("monitoring.md", RULES), ("exports.md", TABLES), ("models.md", KINDS)):
        assert [name for name in names if f"`{name}`" not in text(page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path
        assert target.exists(), path
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]
