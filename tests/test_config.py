import pytest

from batchfc.config.load import load, parse
from batchfc.errors import UsageError
from batchfc.store.database import resolve_url
from batchfc.util import secrets

DATASET = '[datasets.d]\nsource = "d.csv"\nfrequency = "monthly"\nhorizon = 3\n'


def problems(text, tmp_path):
    with pytest.raises(UsageError) as error:
        parse(text, tmp_path / "config.toml")
    return dict(line.strip().split(": ", 1) for line in str(error.value).splitlines()[1:])


def test_all_problems_come_at_once_each_with_its_key(tmp_path):
    found = problems(
        """
        [schedule]
        cron = "0 6 * *"
        timezone = "Berlin"
        [email]
        host = "mail.example.com"
        password = "${NOT_SET_ANYWHERE}"
        from = "job@example.com"
        to = "a@example.com, b@example.com"
        [models.mine]
        kind = "ridge"
        damping = "hbk"
        [datasets.d]
        source = "d.csv"
        frequency = "montly"
        horizon = 10001
        agregate = "sum"
        aggregate = "sum"
        models = ["etz", "mine"]
        hierarchy = ["region"]
        holidays = "DE-XX"
        exclude = [{ from = 2021-01-01, to = "2020-01-01" }]
        """,
        tmp_path,
    )
    expected = {
        "schedule.cron": "five fields",
        "schedule.timezone": "Europe/Berlin",
        "email": "username and password",
        "email.password": "not set",
        "email.to[1]": "as a list",
        "models.mine.damping": "'hkb'",
        "datasets.d.frequency": "'monthly'",
        "datasets.d.horizon": "10000",
        "datasets.d.agregate": "did you mean aggregate",
        "datasets.d.load": "required",
        "datasets.d.models": "ets, forest",
        "datasets.d.hierarchy": "id columns",
        "datasets.d.holidays": "BY",
        "datasets.d.exclude[1]": "before",
    }
    assert found.keys() == expected.keys() and all(expected[key] in found[key] for key in expected), found


@pytest.mark.parametrize(
    "text",
    [
        "datasets = 3",
        "models = []\n" + DATASET,
        DATASET + "driver_sources = [1]\nid = [[]]",
        DATASET + "models = 3",
        "[email]\n" + DATASET,
        "",
    ],
)
def test_a_wrong_shape_is_a_message(text, tmp_path):
    assert problems(text, tmp_path)


def test_a_password_is_not_sent_in_the_clear_to_another_machine(tmp_path):
    email = '[email]\nhost = "mail.example.com"\nsecurity = "none"\n'
    email += 'username = "u"\npassword = "p"\nfrom = "a@b.c"\nto = "a@b.c"\n'
    assert "unencrypted" in problems(email + DATASET, tmp_path)["email.security"]


@pytest.mark.parametrize("written", ["${DB_PASSWORD}", "p@s:s/w#rd?1"])
def test_a_password_survives_in_a_url_and_is_scrubbed(written, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "p@s:s/w#rd?1")
    config = parse(
        f'[database]\nurl = "postgres://me:{written}@db.example.com/x"\n' + DATASET, tmp_path / "config.toml"
    )
    url = resolve_url(config.database.url, tmp_path)
    assert (url.drivername, url.password, url.host) == ("postgresql+psycopg", "p@s:s/w#rd?1", "db.example.com")
    assert "w#rd" not in secrets.scrub(f"{url.password} {config.database.url}")
    assert "w#rd" not in repr(config)
    assert "w%23rd" not in secrets.scrub(config.database.url)


def test_a_config_saved_on_windows_loads(tmp_path):
    (tmp_path / "config.toml").write_bytes(DATASET.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(tmp_path / "config.toml").path("d.csv") == tmp_path / "d.csv"
