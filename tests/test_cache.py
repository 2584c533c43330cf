import pytest

from batchfc.report import templates
from batchfc.util import cache


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_home", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def test_it_is_made_once_for_each_key(home):
    made = iter([b"first", b"second"])
    assert [cache.cached(lambda: next(made), key) for key in "aaba"] == [b"first", b"first", b"second", b"first"]


def test_it_is_made_each_time_where_nothing_can_be_kept(home):
    home.write_text("a file in the folder's place")
    made = iter([b"first", b"second"])
    assert [cache.cached(lambda: next(made), "a") for _ in range(2)] == [b"first", b"second"]


def test_a_compiled_template_follows_its_source_and_its_escaping(home):
    cases = [(True, "{{ x }}"), (False, "{{ x }}"), (True, "{{ x }}!"), (True, "{{ x }}")]
    rendered = [templates._environment(escaped).from_string(source).render(x="<") for escaped, source in cases]
    assert rendered == ["&lt;", "<", "&lt;!", "&lt;"]
    assert len(list(home.glob("report/*"))) == 3
