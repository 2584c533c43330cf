"""Mail addresses from the config, in the forms that servers take."""

from collections.abc import Sequence
from contextlib import suppress
from email.header import Header
from email.utils import formataddr, parseaddr

import idna


def bare(address: str) -> str:
    """Without the display name, and with the domain in ASCII. What is still not ASCII needs SMTPUTF8."""
    mailbox = parseaddr(address)[1]
    local, _, domain = mailbox.rpartition("@")
    if not domain.isascii():
        # Python's own codec follows the older standard, which would send mail for straße.de to strasse.de.
        with suppress(idna.IDNAError):
            return f"{local}@{idna.encode(domain, uts46=True).decode()}"
    return mailbox


def header(addresses: Sequence[str]) -> str:
    """A From or To header, ready to send. Python's own folding can encode the comma between two names."""
    return ",\n ".join(_named(address) for address in addresses)


def _named(address: str) -> str:
    name = parseaddr(address)[0]
    mailbox = bare(address)
    if not name or not mailbox.isascii():
        return mailbox
    if name.isascii():
        return formataddr((name, mailbox))
    return f"{Header(name, 'utf-8').encode()} <{mailbox}>"
