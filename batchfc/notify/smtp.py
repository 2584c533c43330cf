"""Hands a message to the SMTP server."""

import logging
import smtplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid

from batchfc.config import Config, Email

from . import addresses
from .addresses import bare
from .errors import Undelivered
from .login import log_in

log = logging.getLogger(__name__)

TIMEOUT = 60
PORTS = {"starttls": 587, "tls": 465, "none": 25}
MAX_SUBJECT_CHARACTERS = 200
MIN_PERMANENT_CODE = 500
TOO_LARGE = 552
CLOSING_CONNECTION = 421
# Bodies in 7 bits pass every server, and headers that were folded by hand stay so.
POLICY = policy.default.clone(cte_type="7bit", refold_source="none")

Refusals = dict[str, Undelivered]
"""Why a message did not go, for each bare address that did not get it."""


def new_message_id(config: Config) -> str:
    domain = bare(config.email.sender).rpartition("@")[2] if config.email else ""
    if not domain or not domain.isascii():
        domain = "batchfc"
    return make_msgid(domain=domain)


def new_message(email: Email, subject: str, message_id: str, now: datetime) -> EmailMessage:
    """With every header but To, which `send` adds."""
    message = EmailMessage(POLICY)
    # An encoded word in a dataset's name would be decoded, and could hold a line break.
    words = subject.replace("=?", "= ?").split()
    message["Subject"] = " ".join(words)[:MAX_SUBJECT_CHARACTERS]
    message.set_raw("From", addresses.header([email.sender]))
    message["Date"] = format_datetime(now)
    message["Message-ID"] = message_id
    message["Auto-Submitted"] = "auto-generated"
    return message


def try_login(config: Config) -> None:
    with _session(config):
        pass


def send(config: Config, message: EmailMessage, to: Sequence[str]) -> Refusals:
    """Sends a message, and returns who did not get it. Raises Undelivered if the message as a whole did not go."""
    # A message with one address that needs SMTPUTF8 bounces at any later server that lacks it, for all its recipients.
    # So those addresses get a copy of their own.
    ordinary = [who for who in to if bare(who).isascii()]
    international = [who for who in to if not bare(who).isascii()]
    refused = _send_or_simplify(config, message, ordinary) if ordinary else {}
    if international:
        try:
            refused |= _send_or_simplify(config, message, international)
        except Undelivered as error:
            refused |= dict.fromkeys(map(bare, international), error)
    return refused


def refusal(refused: Refusals) -> str:
    return "the server refused " + "; ".join(f"{who} ({cause})" for who, cause in refused.items())


def _send_or_simplify(config: Config, message: EmailMessage, to: Sequence[str]) -> Refusals:
    """Sends the message, or its text alone if the whole is refused.

    A gateway that refuses one mail for its size or its attachments would refuse every later one too.
    """
    try:
        return _transmit(config, message, to)
    except Undelivered as error:
        if not error.for_good or not message.is_multipart():
            raise
        note = f"The whole mail was refused: {error}. [email] attachments can leave out what the server objects to."
    log.warning("%s Its text is sent alone.", note)
    return _transmit(config, _text_alone(message, note), to)


def _text_alone(message: EmailMessage, note: str) -> EmailMessage:
    plain = EmailMessage(POLICY)
    for name, value in message.raw_items():
        if not name.startswith("Content-"):
            plain.set_raw(name, value)
    body = message.get_body(("plain",))
    assert body
    plain.set_content(f"{body.get_content()}\n{note}\n")
    return plain


def _transmit(config: Config, message: EmailMessage, to: Sequence[str]) -> Refusals:
    assert config.email
    sender = bare(config.email.sender)
    mailboxes = list(dict.fromkeys(map(bare, to)))
    del message["To"]
    message.set_raw("To", addresses.header(to))
    with _session(config) as server:
        beyond_ascii = [who for who in (sender, *mailboxes) if not who.isascii()]
        if beyond_ascii and not server.has_extn("smtputf8"):
            # A sender is put right in the config, and then the same message can go.
            for_good = sender.isascii()
            raise Undelivered(f"{config.email.host} lacks SMTPUTF8, which {beyond_ascii[0]} needs", for_good)
        try:
            refused = server.send_message(message, sender, mailboxes)
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 smtplib gives up without sending, even to those whom the server had accepted.
            refused = dict.fromkeys(mailboxes, (CLOSING_CONNECTION, b"The server hung up")) | error.recipients
    return {
        mailbox: Undelivered(_answer(code, text), for_good=code >= MIN_PERMANENT_CODE)
        for mailbox, (code, text) in refused.items()
    }


def _answer(code: int, text: bytes | str) -> str:
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return f"{code} {text}"


def _blames_the_message(error: smtplib.SMTPResponseException) -> bool:
    """Whether this message can never go. Any other refusal, as of the login or the sender, the config can put right."""
    if isinstance(error, smtplib.SMTPSenderRefused):
        # The message's size is declared together with its sender.
        return error.smtp_code == TOO_LARGE
    return isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= MIN_PERMANENT_CODE


@contextmanager
def _session(config: Config) -> Iterator[smtplib.SMTP]:
    """A connection that is encrypted and logged in as the config says. Any failure on it becomes Undelivered."""
    email = config.email
    assert email
    port = email.port or PORTS[email.security]
    server: smtplib.SMTP | None = None
    try:
        # smtplib verifies no certificate unless it is given a context that does.
        context = ssl.create_default_context(cafile=config.path(email.ca_file) if email.ca_file else None)
        if email.security == "tls":
            server = smtplib.SMTP_SSL(email.host, port, timeout=TIMEOUT, context=context)
        else:
            server = smtplib.SMTP(email.host, port, timeout=TIMEOUT)
        if email.security == "starttls":
            server.starttls(context=context)
        server.ehlo_or_helo_if_needed()
        log_in(server, email)
        yield server
    except smtplib.SMTPResponseException as error:
        answer = _answer(error.smtp_code, error.smtp_error)
        raise Undelivered(f"{email.host}:{port} answered {answer}", _blames_the_message(error)) from None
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
