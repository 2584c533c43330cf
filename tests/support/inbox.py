"""An SMTP server on loopback that keeps what it is sent, and can be told to misbehave."""

import email
import email.policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from . import free_port

PASSWORD = "c0rrect-horse"


class Inbox:
    def __init__(self, security="none", context=None):
        self.port, self.security, self.context, self.server = free_port(), security, context, None
        self.mails, self.recipients, self.offered = [], [], []
        self.answer, self.refusals = "250 OK", {}
        self.settings = {"host": "localhost", "port": self.port, "security": security}
        self.settings |= {"from": "job@example.com", "to": ["team@example.com"]}
        if context:
            self.settings |= {"username": "job", "password": PASSWORD}

    def start(self):
        options = {
            "none": {},
            "starttls": {"tls_context": self.context, "require_starttls": True, "auth_required": True},
            "tls": {"ssl_context": self.context, "auth_require_tls": False},
        }[self.security]
        self.server = Controller(self, hostname="127.0.0.1", port=self.port, authenticator=self._login, **options)
        self.server.start()
        return self

    def stop(self):
        if self.server:
            self.server.stop()
        self.server = None

    @staticmethod
    def _login(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.offered.append(mail["Message-ID"])
        if self.answer.startswith("250"):
            self.mails.append(mail)
            self.recipients.append(envelope.rcpt_tos)
        return self.answer

    @property
    def subjects(self):
        return [mail["Subject"].removeprefix("[batchfc] ") for mail in self.mails]

    def text(self, position=-1, kind="plain"):
        return self.mails[position].get_body((kind,)).get_content()
