import json
from urllib.parse import parse_qsl

import pytest
from support.inbox import Inbox
from support.project import seasonal, series

from batchfc.commands.check import check
from batchfc.config.schema import OAuth
from batchfc.errors import UsageError
from batchfc.notify import direct, oauth
from batchfc.util import secrets

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")

CLIENT_SECRET = "8Q~a+b&c=d.s3cret"
# As long as Microsoft's, which do not fit in an SMTP command.
TOKEN = "eyJ0" + "t0ken" * 400


def token_endpoint(request):
    """Holds a request to the Microsoft identity platform's client credentials flow."""
    expected = {
        "grant_type": "client_credentials",
        "client_id": "the-app",
        "client_secret": CLIENT_SECRET,
        "scope": "https://outlook.office365.com/.default",
    }
    form = dict(parse_qsl(request.body.decode()))
    if request.headers["Content-Type"] == "application/x-www-form-urlencoded" and form == expected:
        return 200, json.dumps({"token_type": "Bearer", "expires_in": 3599, "access_token": TOKEN}).encode(), {}
    description = f"AADSTS7000215: Invalid client secret provided: {form.get('client_secret')}"
    return 401, json.dumps({"error": "invalid_client", "error_description": description}).encode(), {}


@pytest.fixture
def exchange(project, website, certificate):
    """A mail server that takes no password, and a project that is set up for it."""
    website.answers = [token_endpoint]
    with Inbox("starttls", certificate[0], auth_exclude_mechanism=["PLAIN", "LOGIN"]) as inbox:
        inbox.token = TOKEN
        email = {key: value for key, value in inbox.settings.items() if key not in ("username", "password")}
        login = {"client_id": "the-app", "client_secret": CLIENT_SECRET, "token_url": f"{website.url}/token"}
        project.settings["email"] = email | {"ca_file": certificate[1], "oauth": login, "attachments": []}
        project.dataset(series(seasonal(30)), models="naive")
        yield inbox


def mail_line(project):
    (line,) = (line for line in check(project.config, project.now) if line.text.startswith("Mail"))
    return line


def test_mail_waits_for_the_right_client_secret_and_then_goes_by_oauth(project, exchange):
    project.settings["email"]["oauth"]["client_secret"] = "an-expired-secret"
    assert "AADSTS7000215: Invalid client secret provided: ***" in project.failure()
    project.settings["email"]["oauth"]["client_secret"] = CLIENT_SECRET
    project.run()
    assert exchange.subjects == ["OK: new forecasts for d"]
    assert secrets.scrub(f"{TOKEN} {CLIENT_SECRET}") == "*** ***"
    assert CLIENT_SECRET not in repr(project.config)


def test_check_tries_the_token_on_the_mail_server(project, exchange):
    assert mail_line(project) == ("Mail: localhost answers and accepts the login", True)
    project.settings["email"]["username"] = "another-mailbox@example.com"
    line = mail_line(project)
    assert not line.ok and "535 5.7.3" in line.text
    assert not exchange.offered


def test_an_answer_without_a_token_is_a_message(project, exchange, website):
    website.answers = [(200, b"<html>Sign in</html>", {})]
    assert "Check token_url" in mail_line(project).text


def test_the_tenant_gives_microsofts_token_url():
    settings = OAuth(tenant_id="contoso.onmicrosoft.com", client_id="a", client_secret="b")
    assert oauth.token_url(settings) == "https://login.microsoftonline.com/contoso.onmicrosoft.com/oauth2/v2.0/token"


def test_an_oauth_config_is_checked(project):
    login = {"client_id": "a", "client_secret": CLIENT_SECRET}
    email = {"host": "mail.example.com", "from": "a@example.com", "to": "b@example.com", "oauth": login}
    wrong = {
        "email.oauth.tenant_id: is required": {},
        "email.password: cannot go with": {"password": "a-password"},
        "email.security: would send": {"security": "none"},
        "email.oauth.token_url: would send": {"oauth": login | {"token_url": "http://login.example.com/token"}},
    }
    for problem, settings in wrong.items():
        project.dataset(None).settings["email"] = email | settings
        with pytest.raises(UsageError, match=problem):
            _ = project.config


@pytest.mark.parametrize("missing", ["PLAIN", "LOGIN"])
def test_a_password_need_not_be_ascii(project, certificate, missing):
    with Inbox("starttls", certificate[0], auth_exclude_mechanism=[missing]) as inbox:
        inbox.password = "pässwört-密码"
        project.dataset(None).settings["email"] = inbox.settings | {"ca_file": certificate[1], "password": "fälsch"}
        assert "535" in mail_line(project).text
        project.settings["email"]["password"] = inbox.password
        direct.send_test_mail(project.config, project.now)
    assert inbox.subjects == ["Test"]
