"""Logs in to the SMTP server, with a password or an OAuth token."""

import base64
import smtplib

from batchfc.config import Email
from batchfc.util import secrets

from . import addresses, oauth
from .errors import Undelivered

AUTHENTICATED = 235
CHALLENGE = 334


def log_in(server: smtplib.SMTP, email: Email) -> None:
    """Logs in as the config says, which may be not at all."""
    if email.oauth:
        mailbox = email.username or addresses.bare(email.sender)
        credentials = f"user={mailbox}\x01auth=Bearer {oauth.access_token(email.oauth)}\x01\x01"
        # A server may explain a refusal in a further challenge, which wants an empty answer.
        _authenticate(server, {"XOAUTH2": [credentials, ""]})
    elif email.username:
        _with_password(server, email.username, email.password or "")


def _with_password(server: smtplib.SMTP, username: str, password: str) -> None:
    if username.isascii() and password.isascii():
        server.login(username, password)
    else:
        # smtplib sends only ASCII, where RFC 4616 asks for UTF-8.
        _authenticate(server, {"PLAIN": [f"\0{username}\0{password}"], "LOGIN": [username, password]})


def _authenticate(server: smtplib.SMTP, answers: dict[str, list[str]]) -> None:
    """By the first of these mechanisms that the server offers, giving its answers to the challenges in turn."""
    offered = server.esmtp_features.get("auth", "").upper().split()
    mechanism = next((name for name in answers if name in offered), None)
    if mechanism is None:
        raise Undelivered(
            f"the mail server offers no login by {' or '.join(answers)}. Check [email] host, port and security."
        )
    # No answer goes with the command, as a token is longer than a command may be (RFC 4954, section 4).
    code, reply = server.docmd("AUTH", mechanism)
    for answer in answers[mechanism]:
        if code == CHALLENGE:
            encoded = base64.b64encode(answer.encode()).decode()
            secrets.remember(encoded)
            code, reply = server.docmd(encoded)
    if code != AUTHENTICATED:
        raise smtplib.SMTPAuthenticationError(code, reply)
