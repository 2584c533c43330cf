"""Reads the time of day in a timestamp, and its offset from UTC."""

import math
import re
from typing import NamedTuple

from batchfc.periods.frequency import DAY, HOUR

CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?"
    r"(?:(?P<half_of_day>[ap])\.?m\.?)? ?"
    r"(?P<zone>z|utc|gmt"
    r"|(?:utc|gmt)? ?(?P<sign>[+-])(?P<offset_hours>\d\d?):?(?P<offset_minutes>\d\d)?"
    r"|[a-z]{1,3}t|uhr|h)?"
)
# The end of a range such as 00:00 - 01:00, or a remark such as (CET).
AFTER_THE_CLOCK = re.compile(r" [-–] .*| \(\w+\)$")
MAX_WRITTEN_OFFSET = 16 * HOUR


class Clock(NamedTuple):
    seconds: float
    """Into the day, or NaN if there is no such time."""
    offset: float = math.nan
    """Seconds ahead of UTC, or NaN if the text gives none."""


def read_clock(text: str) -> Clock:
    """An empty text is midnight."""
    if not text:
        return Clock(0)
    text = " ".join(text.lower().split())
    match = CLOCK.fullmatch(AFTER_THE_CLOCK.sub("", text))
    if not match:
        return Clock(math.nan)
    offset = _offset(match)
    if abs(offset) > MAX_WRITTEN_OFFSET:
        return Clock(math.nan, offset)
    return Clock(_seconds_into_day(match), offset)


def _seconds_into_day(match: re.Match[str]) -> float:
    hour = int(match["hour"])
    minute = int(match["minute"] or 0)
    second = int(match["second"] or 0)
    if match["half_of_day"]:
        if hour > 12:
            return math.nan
        hour %= 12
        if match["half_of_day"] == "p":
            hour += 12
    seconds = hour * HOUR + minute * 60 + second
    # 24:00 is allowed, as the end of the day.
    if seconds > DAY or minute >= 60 or second >= 60:
        return math.nan
    return seconds


def _offset(match: re.Match[str]) -> float:
    if match["sign"]:
        seconds = int(match["offset_hours"]) * HOUR + int(match["offset_minutes"] or 0) * 60
        return -seconds if match["sign"] == "-" else seconds
    if match["zone"] in ("z", "utc", "gmt"):
        return 0
    return math.nan
