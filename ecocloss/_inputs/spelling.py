"""How values are written, and the one normal form in which names, labels and levels are compared."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

# Curly quotes and the minus sign become their plain forms, and invisible marks go.
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-", "\0\u200b\ufeff")
_QUOTED = re.compile(r"""b?(['"`])(.+)\1""")  # b'...' is what str() makes of bytes
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
# Between words, or a final full stop. That leaves the signs of "A-" and "t -1", and the point of "v1.5".
_SEPARATORS = re.compile(r"(?<=[^\W_])(?! -\d)[\s_.-]+(?=[^\W_])|\s+|(?<=.)\.$")
_BOOLEANS = {"false": "0", "true": "1"}
_DECIMALS = re.compile(r"\.\d+")
_QUANTITY = re.compile(
    r"""
    [-+]? [$£¥€]? [-+]?
    (?P<whole> \d{1,3} (?:[ ,.']\d{3})+ | \d* )
    (?: [.,] (?P<fraction> \d* ) )?
    (?: e (?P<exponent> [-+]?\d{1,3} ) )?
    [ ]? [%$£¥€]?
    (?P<unit> (?!(?:st|nd|rd|th)$) (?:°|[^\W\d_]) (?:[^\W\d_]|[ /.°])* [23]? )?  # dB, °C, m/s2; but 4th is a rank
    """,
    re.VERBOSE,
)


def text_form(value: Any) -> str:
    """How a label would be written as the name of a column."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Enum):
        return str(value.value) if isinstance(value, str | int) else value.name
    text = str(value)
    if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal():
        return text[:-2]
    return text


def bare(value: Any) -> str:
    """The value as text in one Unicode form, without the space and quotes around it."""
    text = value if type(value) is str else text_form(value)
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_MARKS).strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[2].strip()
    if len(text) == 1:  # a lone character keeps its look: ² is not 2
        return text
    return unicodedata.normalize("NFKC", text)


def normal_form(value: Any) -> str | Decimal:
    """A number's value, or else text without case, quotes, spaces and separators between words."""
    if isinstance(value, float) and abs(value) < 2**23:  # beyond which float32 has no fractions
        value = str(np.float32(value))  # a fraction may have been through float32
    text = bare(value).casefold()
    text = _BOOLEANS.get(text, text)
    if _PLAIN_NUMBER.fullmatch(text):
        return Decimal(text)
    return _SEPARATORS.sub(_joint, text)


def differ_in_decimals(first: Any, second: Any) -> bool:
    """Whether two values of one normal form are texts such as "3.1" and "3.10", which may be versions or sections."""
    if not (isinstance(first, str | bytes) and isinstance(second, str | bytes)):
        return False
    own = _DECIMALS.findall(bare(first))
    other = _DECIMALS.findall(bare(second))
    return bool(own and other) and own != other and isinstance(normal_form(first), Decimal)


def _joint(separators: re.Match[str]) -> str:
    """Nothing, unless that would run two numbers together."""
    before = separators.string[separators.start() - 1]
    after = separators.string[separators.end() :][:1]
    return "_" if before.isdigit() and after.isdigit() else ""


def both(first: Any, second: Any, link: str = "and") -> str:
    """Two spellings for a message, with escapes too if they would print alike."""
    shown = f"{first!r} {link} {second!r}"
    return shown if shown.isascii() else f"{shown} ({first!a}, {second!a})"


class Quantity(NamedTuple):
    size: float
    unit: str | None = None
    symbol: bool = False  # whether it has a currency or a per cent sign

    @property
    def is_fraction(self) -> bool:
        return self.size % 1 > 0


def read_quantity(value: Any) -> Quantity | None:
    """A number, or text that spells one with any decimal mark, grouping, currency, per cent sign or unit."""
    if not isinstance(value, str | bytes):
        return Quantity(float(value)) if isinstance(value, Real) else None
    match = _QUANTITY.fullmatch(bare(value).lower())
    if not match or not (match["whole"] or match["fraction"]):
        return None
    whole = match["whole"]
    fraction = match["fraction"]
    if fraction is None and re.fullmatch(r"\d+[.,]\d{3}", whole):  # 1,234 may as well be a fraction
        whole, fraction = re.split("[.,]", whole)
    digits = re.sub(r"\D", "", whole)
    size = float(f"0{digits}.{fraction or 0}e{match['exponent'] or 0}")
    return Quantity(size, match["unit"], symbol=bool(re.search("[%$£¥€]", match.string)))


def worst_cell(cells: Collection[Any]) -> Any:
    """Of some cells that should have been numbers, the one that best shows why they are not."""
    words = (cell for cell in cells if read_quantity(cell) is None)
    marked = (cell for cell in cells if not _PLAIN_NUMBER.fullmatch(text_form(cell).lower()))
    return next(words, next(marked, next(iter(cells))))
