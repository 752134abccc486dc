"""How values are written, and the one normal form in which names, labels and levels are compared."""

import re
import unicodedata
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

# Curly quotes and the minus sign become their plain forms, and invisible marks go.
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-", "\0\u200b\ufeff")
_QUOTED = re.compile(r"""b?(['"`])(.+)\1""")  # b'...' is what str() makes of bytes
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
# Between words, or a final full stop. That leaves the signs of "A-" and "t -1", and the point of "v1.5".
_SEPARATORS = re.compile(r"(?<=[^\W_])(?! -\d)[\s_.-]+(?=[^\W_])|\s+|(?<=.)\.$")
_BOOLEANS = {"false": "0", "true": "1"}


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


def gist(value: Any) -> str | Decimal:
    """The normal form: a number's value, or else text without case, quotes, spaces and separators between words.

    Real values may share a gist, as "hid" and "hId" do. So it is a ground for refusing, and never for matching.
    """
    if isinstance(value, float) and abs(value) < 2**23:
        value = str(np.float32(value))  # a fraction may have been through float32
    text = bare(value).casefold()
    text = _BOOLEANS.get(text, text)
    if _PLAIN_NUMBER.fullmatch(text):
        return Decimal(text)
    return _SEPARATORS.sub(_joint, text)


def _joint(separators: re.Match[str]) -> str:
    """Nothing, unless that would run two numbers together."""
    before = separators.string[separators.start() - 1]
    after = separators.string[separators.end() :][:1]
    return "_" if before.isdigit() and after.isdigit() else ""


def both(first: Any, second: Any, link: str = "and") -> str:
    """Two spellings for a message, with escapes too if they would print alike."""
    shown = f"{first!r} {link} {second!r}"
    return shown if shown.isascii() else f"{shown} ({first!a}, {second!a})"
