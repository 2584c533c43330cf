"""Value types that several sections share, each with its own check."""

import re
from datetime import date, datetime
from email.utils import getaddresses
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

SECONDS_IN_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
DATABASE_URL = re.compile(r"sqlite:///(?!:memory:).|postgres(ql)?(\+psycopg2?)?://")
CRON_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Section(BaseModel):
    """A table of the config. The docstring under each field is its entry on the reference page."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def listed(value: Any) -> Any:
    """Lets a single value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def seconds(text: str) -> float:
    """The length of a duration such as "36h". "never" is infinite."""
    if text == "never":
        return float("inf")
    match = re.fullmatch(r"(?P<count>\d+(?:\.\d+)?) ?(?P<unit>[smhdw])", text)
    if not match or float(match["count"]) == 0:
        raise ValueError('must be a duration such as "90m", "36h", "4d" or "2w", or "never"')
    return float(match["count"]) * SECONDS_IN_UNIT[match["unit"]]


def _duration(text: str) -> str:
    seconds(text)
    return text


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone; use a name such as "Europe/Berlin"') from None
    return name


def _cron(text: str) -> str:
    text = CRON_WORDS.get(text.strip(), text)
    if len(text.split()) != 5:
        raise ValueError('must have the five fields of a crontab line, such as "0 6 * * *"')
    try:
        next(CronSim(text, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"is not a cron schedule: {str(error) or 'it never fires'}") from None
    return text


def _address(text: str) -> str:
    mailboxes = [mailbox for _name, mailbox in getaddresses([text])]
    is_one_mailbox = len(mailboxes) == 1 and re.fullmatch(r"[^@\s,;]+@[^@\s,;]+", mailboxes[0])
    if not is_one_mailbox or "\r" in text or "\n" in text:
        raise ValueError(f"{text!r} is not one mail address; give several as a list")
    return text


def _web_url(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]\S*", text):
        raise ValueError("must be an http or https URL")
    return text


def _column(value: Any) -> Any:
    is_position = isinstance(value, int) and not isinstance(value, bool) and value >= 1
    if not is_position and not isinstance(value, str):
        raise ValueError("must be a column's header, or its position counted from 1")
    return value


def _day(value: Any) -> Any:
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("must be a date such as 2020-03-01") from None


Duration = Annotated[str, AfterValidator(_duration)]
Zone = Annotated[str, AfterValidator(_zone)]
Cron = Annotated[str, AfterValidator(_cron)]
Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[list[Address], BeforeValidator(listed)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
Day = Annotated[date, BeforeValidator(_day)]
Column = Annotated[str | int, BeforeValidator(_column)]
Columns = Annotated[list[Column], BeforeValidator(listed)]
Names = Annotated[list[str], BeforeValidator(listed)]
