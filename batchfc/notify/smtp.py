"""Hands a message to the SMTP server."""

import smtplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid, parseaddr

from batchfc import secrets
from batchfc.config import Config, Email

TIMEOUT = 60
PORTS = {"starttls": 587, "tls": 465, "none": 25}


class Undelivered(Exception):
    def __init__(self, cause: str, for_good: bool = False) -> None:
        super().__init__(secrets.scrub(cause))
        self.for_good = for_good
        """The same message would be refused again."""


def bare(address: str) -> str:
    return parseaddr(address)[1]


def new_message_id(config: Config) -> str:
    return make_msgid(domain=bare(config.email.sender).rpartition("@")[2] if config.email else "batchfc")


def addressed(email: Email, to: Sequence[str], subject: str, message_id: str, now: datetime) -> EmailMessage:
    message = EmailMessage()
    # An encoded word in a dataset's name would be decoded, and could hold a line break.
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())[:200]
    message["From"], message["To"] = email.sender, ", ".join(to)
    message["Date"], message["Message-ID"], message["Auto-Submitted"] = (
        format_datetime(now),
        message_id,
        "auto-generated",
    )
    return message


def _answer(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


@contextmanager
def _session(config: Config) -> Iterator[smtplib.SMTP]:
    email, server = config.email, None
    assert email
    port = email.port or PORTS[email.security]
    try:
        # smtplib verifies no certificate unless it is given a context that does.
        context = ssl.create_default_context(cafile=config.path(email.ca_file) if email.ca_file else None)
        if email.security == "tls":
            server = smtplib.SMTP_SSL(email.host, port, timeout=TIMEOUT, context=context)
        else:
            server = smtplib.SMTP(email.host, port, timeout=TIMEOUT)  # type: ignore[assignment]
        assert server
        if email.security == "starttls":
            server.starttls(context=context)
        if email.username:
            server.login(email.username, email.password or "")
        yield server
    except smtplib.SMTPResponseException as error:
        # A refused login or sender is put right in the config, and then the same message can go.
        for_good = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        raise Undelivered(
            f"{email.host}:{port} answered {_answer(error.smtp_code, error.smtp_error)}", for_good
        ) from None
    except (OSError, UnicodeError) as error:
        raise Undelivered(
            f"{email.host}:{port} cannot be used: {error}. Check [email] host, port and security."
        ) from None
    finally:
        if server:
            # Once the server has taken the message, a failure to say goodbye must not have it sent again.
            with suppress(OSError):
                server.quit()
            server.close()


def try_login(config: Config) -> None:
    with _session(config) as server:
        server.ehlo_or_helo_if_needed()


def send(config: Config, message: EmailMessage, to: Sequence[str]) -> dict[str, str]:
    """Returns the server's answer for each recipient that it refused."""
    with _session(config) as server:
        try:
            refused = server.send_message(message, to_addrs=[bare(address) for address in to])
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 smtplib gives up without sending, even to those whom the server had accepted.
            refused = {bare(address): (421, b"The server hung up") for address in to} | error.recipients
    return {address: secrets.scrub(_answer(*answer)) for address, answer in refused.items()}


def refusal(refused: dict[str, str]) -> str:
    return "the server refused " + "; ".join(f"{who} ({answer})" for who, answer in refused.items())
