import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batchfc.errors import SourceError
from batchfc.ingest.parsing.numbers import read_numbers


def read(texts, separator=",", marks=None, decimal=None, hint=None):
    (numbers,) = read_numbers([pa.array(texts)], separator, marks or {}, decimal, hint)
    values = [None if np.isnan(value) else value for value in numbers.values.tolist()]
    return ["bad" if bad else value for value, bad in zip(values, numbers.bad, strict=True)]


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", ".", ","]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}", "{}%", "{} b", "{}*", " {} ", "{} kg"]),
    st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
)
def test_any_spelling_reads_back(cents, marks, decoration, negative):
    *grouping, decimal = marks
    local_marks = str.maketrans({",": "".join(grouping), ".": decimal})
    texts = []
    for amount in cents:
        text = f"{abs(amount) / 100:,.2f}".translate(local_marks)
        if amount < 0:
            text = negative.format(text)
        texts.append(decoration.format(text))
    assert read(texts, ";") == pytest.approx([n / 100 for n in cents])


@given(st.lists(st.text("0123456789.,-+()eE $%<k'²٣", max_size=10), min_size=1, max_size=5))
def test_any_text_gives_numbers_or_a_message(texts):
    try:
        assert all(value in ("bad", None) or np.isfinite(value) for value in read(texts))
    except SourceError as error:
        assert "decimal" in str(error)


def test_marks_for_missing_are_not_bad():
    assert read(["1", ".", "..", "...", "…", ":", ": c", "-", "n/a", "#N/A", "NaN", ""]) == [1] + [None] * 11


@pytest.mark.parametrize(
    "text", ["5k", "1.2M", "3 bn", "see note", "inf", "1e999", "#DIV/0!", "1.2.3", "12,34,5", "--5", "1-2"]
)
def test_what_would_be_misread_is_bad(text):
    assert read(["1.5", "2.5", text]) == [1.5, 2.5, "bad"]


def test_an_accounting_dash_is_zero():
    assert read([" $ -   ", "$(5.00)"]) == [0, -5]


def test_marks_can_be_given_a_meaning():
    marks = {"-": 0, "withheld": "missing", "-999": "missing"}
    assert read(["-", "<1", "withheld", "-999", "2"], marks=marks) == [0, 0.5, None, None, 2]


def test_a_mark_that_could_be_either_needs_evidence():
    assert read(["1.234", "5.678"]) == [1.234, 5.678]
    assert read(["1,234", "987"]) == [1234, 987]
    assert read(["1.234", "5,6"], ";") == [1234, 5.6]
    assert read(["1.234"], ";", hint=",") == read(["1.234"], ";", decimal=",") == [1234]
    for texts, separator in ((["1.234", "5.678"], ";"), (["987", "1.034"], ","), (["1.234"] * 50 + ["1,5"], ",")):
        with pytest.raises(SourceError, match="decimal"):
            read(texts, separator)
