"""Values that look like a slip: numbers read as text, two spellings of one word, row ids, a continuous label.

Every check works on distinct values, so its cost does not grow with the rows.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

from .checks import listing

_FEW = 10  # this many distinct values are taken for categories, whatever they look like
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))
_NO_LABEL = ("?", "", "nan", "NaN", "<NA>", "#N/A", "<undefined>")  # what files and str() make of a missing value
_NUMBER = re.compile(r"[-+]?[$£¥€]?[-+]?(\d{1,3}(?:[ ,.']\d{3})+|\d*)(?:[.,](\d*))?(?:e([-+]?\d{1,3}))? ?[%$£¥€]?")


def text_form(value: Any) -> str:
    """How a label would be written as the name of a column."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Enum):
        return str(value.value) if isinstance(value, str | int) else value.name
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(value))


def _tidy(value: str | bytes) -> str:
    """Without surrounding space, and in one Unicode form. A lone character keeps its look: ² is not 2."""
    text = unicodedata.normalize("NFC", text_form(value) if isinstance(value, bytes) else value)
    text = text.translate(_INVISIBLE).strip()
    return unicodedata.normalize("NFKC", text) if len(text) > 1 else text


def gist(value: Any) -> Any:
    """What is left of text without its space, case, Unicode form and final full stop; or of a fraction in float32."""
    if isinstance(value, str | bytes):
        return _tidy(value).casefold().removesuffix(".").rstrip()
    return float(np.float32(value)) if isinstance(value, float) and abs(value) < 2**23 else value


def _read_number(value: Any) -> float | None:
    """The size of a number, or of text that spells one with any decimal mark, grouping, currency or per cent sign."""
    if not isinstance(value, str | bytes):
        return float(value) if isinstance(value, Real) else None
    text = _tidy(value).lower().replace("\N{MINUS SIGN}", "-")
    if not (match := _NUMBER.fullmatch(text)) or not (match[1] or match[2]):
        return None
    whole, fraction, exponent = match.groups("0")
    if re.fullmatch(r"\d+[.,]\d{3}", whole) and match[2] is None:  # 1,234 may as well be a fraction
        whole, fraction = whole[:-4], whole[-3:]
    return float(f"0{re.sub('[^0-9]', '', whole)}.{fraction}e{exponent}")


def worst_cell(cells: Collection[Any]) -> Any:
    """Of some cells that should have been numbers, the one that best shows why they are not."""
    words = (cell for cell in cells if _read_number(cell) is None)
    marked = (cell for cell in cells if not re.fullmatch(r"[-+]?\d*\.?\d*(e[-+]?\d+)?", text_form(cell)))
    return next(words, next(marked, next(iter(cells))))


def check_text_column(counts: Mapping[Any, int], name: str, remedy: str) -> None:
    """Refuse a text predictor that is unlikely to be the categories that it would be taken for."""
    numbers = [number for number in map(_read_number, counts) if number is not None]
    if 2 * len(numbers) >= len(counts) and (len(numbers) > _FEW or any(number % 1 > 0 for number in numbers)):
        raise ValueError(
            f"{name} is text, though mostly numbers: it holds {worst_cell(counts)!r}. Convert the "
            f"column to numbers, with None or NaN for missing (read_csv has na_values= and decimal=), or {remedy}"
        )
    if len(counts) > max(_FEW, 0.75 * sum(counts.values())):
        raise ValueError(
            f"{name} has {len(counts)} different texts in {sum(counts.values())} rows, such as {listing(counts, 3)}, "
            f"so it looks like row ids or free text. Drop it, or {remedy}"
        )
    _check_spellings(counts, name, remedy)


def check_labels(counts: Mapping[Any, int], name: str) -> None:
    """Refuse training labels that are unlikely to be the classes that they would be taken for."""
    remedy = "list the labels in classes= to take them as they are"
    for label in counts:
        if isinstance(label, str | bytes) and _tidy(label) in _NO_LABEL:
            raise ValueError(f"{name} holds {label!r}, which looks like a missing label. Make it None, or {remedy}")
    if _looks_continuous(counts):
        raise ValueError(
            f"{name} looks continuous, or like row ids: it has {len(counts)} different values in "
            f"{sum(counts.values())} rows, such as {listing(counts, 3)}. Group them into classes, or {remedy}"
        )
    _check_spellings(counts, name, remedy)


def _looks_continuous(counts: Mapping[Any, int]) -> bool:
    K, lone = len(counts), sum(count == 1 for count in counts.values())
    numbers = [number for number in map(_read_number, counts) if number is not None]
    if K > _FEW and 2 * len(numbers) >= K and any(number % 1 > 0 for number in numbers):
        return True
    if len(numbers) < K or (0 <= min(numbers) <= 5 and max(numbers) < 2 * K):  # names, or class numbers
        return K > 10 * _FEW and lone > 0.9 * K
    return K > 2 * _FEW and lone > K / 3  # whole measurements, such as prices, leave many values with one row


def _check_spellings(counts: Mapping[Any, int], name: str, remedy: str) -> None:
    """Case and a full stop can tell real values apart (hid and hId), so they count only where one spelling is rare."""
    by_form: dict[str, Any] = {}
    by_gist: dict[str, Any] = {}
    for text in sorted((text for text in counts if isinstance(text, str | bytes)), key=lambda text: -counts[text]):
        usual = by_form.setdefault(_tidy(text), text)
        common = by_gist.setdefault(gist(text), text)
        if usual == text and 10 * counts[text] < counts[common] and max(len(_tidy(text)), len(_tidy(common))) > 1:
            usual = common
        if usual != text:
            raise ValueError(
                f"{name} holds both {both(usual, text)}, in {counts[usual]} and {counts[text]} rows, which look like "
                f"two spellings of one value. Make them the same, or {remedy}"
            )


def both(first: Any, second: Any, link: str = "and") -> str:
    """Two spellings for a message, with escapes too if they would print alike."""
    shown = f"{first!r} {link} {second!r}"
    return shown if shown.isascii() else f"{shown} ({first!a}, {second!a})"
