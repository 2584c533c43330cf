"""What calamine does not tell of an .xlsx sheet: how far it reaches, formulas without values, and number formats."""

import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from xml.etree import ElementTree

from .cells import UNCALCULATED

WORKBOOK = "xl/workbook.xml"
STYLES = "xl/styles.xml"
BUILT_IN_PERCENT_FORMATS = {"9", "10"}
LITERALS_IN_FORMAT = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
BEYOND_Z_99999 = re.compile(rb""" r=["'](?:[A-Z]{2}|[A-Z]?\d{6})""")
BEYOND_ZZ_9999 = re.compile(rb""" r=["'](?:[A-Z]{3}|[A-Z]{0,2}\d{5})""")
# Some writers give every tag a prefix, as in <x:c>.
FORMULA_CELL = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)c(?P<attributes>(?:\s[^<>]*)?)>\s*"
    rb"<(?P=prefix)f\b[^<>]*(?:/>|>[^<]*</(?P=prefix)f>)\s*"
    rb"(?:<(?P=prefix)v\s*/>|<(?P=prefix)v>(?P<value>[^<]*)</(?P=prefix)v>)?\s*"
    rb"</(?P=prefix)c>"
)


def sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """For each sheet's name, the member of the archive that holds its cells."""
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    members = {member.lower(): member for member in archive.namelist()}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read(WORKBOOK)).iterfind("{*}sheets/{*}sheet"):
        relation = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        path = posixpath.normpath(posixpath.join("/xl", targets.get(relation, "")))
        if member := members.get(path.lstrip("/").lower()):
            parts[sheet.get("name", "")] = member
    return parts


def is_compact(xml: bytes) -> bool:
    """Whether the cells lie within a rectangle of a few million. The size that a sheet declares is often wrong."""
    return not BEYOND_Z_99999.search(xml) or not BEYOND_ZZ_9999.search(xml)


def mark_uncalculated(xml: bytes, archive: zipfile.ZipFile) -> bytes:
    """The sheet with a text in place of each formula that no spreadsheet has worked out yet."""
    # Most sheets have no formula, which is far quicker to see than where they are.
    if b"f>" not in xml:
        return xml
    # openpyxl stores no value. XlsxWriter stores 0 for every formula, and asks for them to be worked out on opening.
    wants_calculating = re.search(rb"""fullCalcOnLoad=["'](1|true)""", archive.read(WORKBOOK))
    stored_values = (cell["value"] for cell in FORMULA_CELL.finditer(xml))
    zero_is_unknown = wants_calculating and all(value in (None, b"", b"0") for value in stored_values)

    def marked(cell: re.Match[bytes]) -> bytes:
        has_value = cell["value"] and not zero_is_unknown
        # A formula such as IF(A1, B1, "") can rightly come to an empty text.
        is_empty_text = not cell["value"] and re.search(rb"""t=["']str""", cell["attributes"])
        if has_value or is_empty_text:
            return cell[0]
        return _uncalculated_cell(cell["prefix"].decode(), cell["attributes"].decode())

    return FORMULA_CELL.sub(marked, xml)


def _uncalculated_cell(prefix: str, attributes: str) -> bytes:
    place = re.search(r"""\sr=["'](\w+)["']""", attributes)
    reference = place[0] if place else ""
    name = place[1] if place else "a cell"
    return f'<{prefix}c{reference} t="str"><{prefix}v>{name} {UNCALCULATED}</{prefix}v></{prefix}c>'.encode()


def percent_cells(archive: zipfile.ZipFile, part: str) -> set[tuple[int, int]]:
    """The row and column, from 0, of each number that is shown as a percentage."""
    return _numbers_styled(archive, part, _styles(archive, _scales_to_percent, BUILT_IN_PERCENT_FORMATS))


def percent_label_cells(archive: zipfile.ZipFile, part: str) -> set[tuple[int, int]]:
    """Those of each number that is shown as it is stored, with a percent sign beside it, as by the format 0"%"."""
    return _numbers_styled(archive, part, _styles(archive, lambda code: "%" in code and not _scales_to_percent(code)))


def _scales_to_percent(format_code: str) -> bool:
    return "%" in LITERALS_IN_FORMAT.sub("", format_code)


def _numbers_styled(archive: zipfile.ZipFile, part: str, styles: set[int]) -> set[tuple[int, int]]:
    if not styles:
        return set()
    positions = set()
    for row, column, cell in _cells(archive, part):
        style = int(cell.get("s", 0))
        is_number = cell.get("t", "n") == "n"
        if style in styles and is_number and cell.findtext("{*}v"):
            positions.add((row, column))
    return positions


def _styles(archive: zipfile.ZipFile, is_wanted: Callable[[str], bool], built_in: Iterable[str] = ()) -> set[int]:
    if STYLES not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read(STYLES))
    formats = set(built_in)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        if is_wanted(custom.get("formatCode", "")):
            formats.add(custom.get("numFmtId", ""))
    return {i for i, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if style.get("numFmtId") in formats}


def _cells(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Each cell's row and column, from 0, and its XML. What does not give its place follows the one before."""
    row = 0
    with archive.open(part) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] != "row":
                continue
            row = int(element.get("r", row + 1))
            column = 0
            for cell in element.iterfind("{*}c"):
                column = _column_number(cell.get("r", "")) or column + 1
                yield row - 1, column - 1, cell
            element.clear()


def _column_number(reference: str) -> int:
    """28 for AB7."""
    number = 0
    for letter in filter(str.isalpha, reference):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
