"""What reading a table starts from, and what it hands on to the reading of the next."""

from dataclasses import dataclass, field
from datetime import datetime

from batchfc.periods.calendar import Calendar

from .date_forms import DateReader

# Hints are what a file showed of how its source writes. They are stored, and help with the source's next file.
ORDER = "order"
"""The hint that gives the order of day and month."""
DECIMAL = "decimal"
"""The hint that gives the decimal mark."""
PERCENT = "percent"
"""The hint that a source's values are written with a percent sign."""


@dataclass
class Context:
    """What reading needs to know besides the source's own settings."""

    calendar: Calendar
    now: datetime
    first_load: bool = True
    hints: dict[str, str] = field(default_factory=dict)
    accept: bool = False
    """A person has said that a file which looks cut short is whole."""

    @property
    def date_reader(self) -> DateReader:
        return DateReader(self.now.year, self.calendar.year_start)
