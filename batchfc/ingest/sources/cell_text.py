"""A typed value as the text that a CSV would hold. Child processes import this, so it needs no large library."""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

MAX_WHOLE_FLOAT = 1e17
"""Below this, a whole float is written in full, as it may be an id."""
# Footnote marks, which Unicode normalisation would turn into digits.
SUPERSCRIPTS = re.compile("[⁰¹²³⁴-⁹⁾⁽]")


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return _float_text(value)
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, timedelta):
        hours, minutes = divmod(round(value.total_seconds()) // 60, 60)
        return f"{hours:02}:{minutes:02}"
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes_text(bytes(value))
    return str(value)


def _float_text(value: float) -> str:
    if value.is_integer() and abs(value) < MAX_WHOLE_FLOAT:
        return str(int(value))
    if math.isnan(value):
        return ""
    return str(value)


def _bytes_text(value: bytes) -> str:
    """Some writers store text as bytes. Anything else, such as a binary key, is given in hexadecimal."""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return value.hex()
    return text if text.isprintable() else value.hex()
