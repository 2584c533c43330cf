"""The words in a written date: the names of months, and what is there only for the reader."""

import re
import unicodedata
from collections import defaultdict

from batchfc.ingest.sources.cell_text import SUPERSCRIPTS

# English, German, French, Spanish, Italian, Dutch and Portuguese. Any unambiguous beginning of three letters will do.
MONTH_NAMES = (
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz maerz mrz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
MIN_MONTH_LETTERS = 3

NOISE = re.compile(
    "|".join(
        [
            r"^'|\.$|(?<=\d{4})\.0+$",  # what a spreadsheet adds
            r"^[xy](?=(19|20)\d\d$)|^\D+ (?=\d{4}[mkq]\d\d?$)",  # before a header's period: Y2020, Index 2020M01
            r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|^(mo|di|mi|do|fr|sa|so)\.?,? +",  # weekdays
            r"^week (of|starting|commencing|ending) |(?<=\d)(st|nd|rd|th)\b|\b(de|of) ",  # filler
            r" ?(\*+|[(\[][a-z0-9 ]{1,12}[)\]]|(?<=\d) ?[pre]| \d[/)])$",  # footnotes
            r"(?<=\d{2}) (-|to) .*\d.*$",  # the end of a range
        ]
    )
)
# Typographic dashes, and the Chinese and Japanese signs for year, month and day.
PLAIN_SEPARATORS = str.maketrans("–—−‐年月日", "------ ")


def _months_by_beginning() -> dict[str, int]:
    months_meant = defaultdict(list)
    for month, names in enumerate(MONTH_NAMES, 1):
        for name in names.split():
            for length in range(MIN_MONTH_LETTERS, len(name) + 1):
                months_meant[name[:length]].append(month)
    return {beginning: months[0] for beginning, months in months_meant.items() if len(set(months)) == 1}


MONTHS = _months_by_beginning()


def fold_date(text: str) -> str:
    """In lower case, and without accents, footnotes, weekdays or filler."""
    text = SUPERSCRIPTS.sub("", text)
    text = unicodedata.normalize("NFKD", text).lower().translate(PLAIN_SEPARATORS)
    text = "".join(character for character in text if not unicodedata.combining(character))
    text = " ".join(text.split())
    return NOISE.sub("", text).rstrip("-")
