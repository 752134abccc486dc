"""Values that look like a slip: numbers read as text, two spellings of one word, row ids, a continuous label.

Every check works on distinct values, so its cost does not grow with the rows.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import combinations
from numbers import Real
from typing import Any, NamedTuple

from .checks import listing
from .spelling import bare, both, gist, text_form

_FEW = 10  # this many distinct values are taken for categories, whatever they look like
_FEW_CODES = 53  # and this many, if they are nothing but digits: months, days, or the weeks of a year
_MANY_ROWS = 10  # a label with this many rows is a class, whatever it looks like
_NO_LABEL = ("?", "", "nan", "NaN", "<NA>", "#N/A", "<undefined>")  # what files and str() make of a missing value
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


class _Quantity(NamedTuple):
    size: float
    unit: str | None = None

    @property
    def is_fraction(self) -> bool:
        return self.size % 1 > 0


def _read_quantity(value: Any) -> _Quantity | None:
    """A number, or text that spells one with any decimal mark, grouping, currency, per cent sign or unit."""
    if not isinstance(value, str | bytes):
        return _Quantity(float(value)) if isinstance(value, Real) else None
    match = _QUANTITY.fullmatch(bare(value).lower())
    if not match or not (match["whole"] or match["fraction"]):
        return None
    whole = match["whole"]
    fraction = match["fraction"]
    if fraction is None and re.fullmatch(r"\d+[.,]\d{3}", whole):  # 1,234 may as well be a fraction
        whole, fraction = re.split("[.,]", whole)
    digits = re.sub(r"\D", "", whole)
    return _Quantity(float(f"0{digits}.{fraction or 0}e{match['exponent'] or 0}"), match["unit"])


def _quantities(values: Collection[Any]) -> list[_Quantity]:
    """The values that are numbers. The letters of codes such as 12A and 14C vary too much to pass for a unit."""
    found = [quantity for quantity in map(_read_quantity, values) if quantity is not None]
    units = Counter(quantity.unit for quantity in found if quantity.unit)
    usual = max(units, key=units.__getitem__, default=None)
    return [
        quantity
        for quantity in found
        if quantity.unit is None or (units[quantity.unit] > 1 and (quantity.unit == usual or quantity.is_fraction))
    ]


def worst_cell(cells: Collection[Any]) -> Any:
    """Of some cells that should have been numbers, the one that best shows why they are not."""
    words = (cell for cell in cells if _read_quantity(cell) is None)
    marked = (cell for cell in cells if not re.fullmatch(r"[-+]?\d*\.?\d*(e[-+]?\d+)?", text_form(cell)))
    return next(words, next(marked, next(iter(cells))))


def check_text_column(counts: Mapping[Any, int], name: str, remedy: str) -> None:
    """Refuse a text predictor that is unlikely to be the categories that it would be taken for."""
    if _looks_numeric(counts):
        raise ValueError(
            f"{name} is text, though mostly numbers: it holds {worst_cell(counts)!r}. Convert the column to numbers, "
            f"without any unit and with None or NaN for missing (read_csv has na_values= and decimal=), or {remedy}"
        )
    if len(counts) > max(_FEW, 0.75 * sum(counts.values())):
        raise ValueError(
            f"{name} has {len(counts)} different texts in {sum(counts.values())} rows, such as {listing(counts, 3)}, "
            f"so it looks like row ids or free text. Drop it, or {remedy}"
        )
    _check_spellings(counts, name, remedy)


def _looks_numeric(texts: Collection[Any]) -> bool:
    if len(texts) <= _FEW_CODES and all(bare(text).removeprefix("-").isdecimal() for text in texts):
        return False
    numbers = _quantities(texts)
    if 2 * len(numbers) < len(texts):
        return False
    return len(numbers) > _FEW or any(number.is_fraction for number in numbers)


def check_labels(counts: Mapping[Any, int], name: str) -> None:
    """Refuse training labels that are unlikely to be the classes that they would be taken for."""
    remedy = "list the labels in classes= to take them as they are"
    for label in counts:
        if isinstance(label, str | bytes) and bare(label) in _NO_LABEL:
            raise ValueError(f"{name} holds {label!r}, which looks like a missing label. Make it None, or {remedy}")
    if _looks_continuous(counts):
        raise ValueError(
            f"{name} looks continuous, or like row ids: it has {len(counts)} different values in "
            f"{sum(counts.values())} rows, such as {listing(counts, 3)}. Group them into classes, or {remedy}"
        )
    _check_spellings(counts, name, remedy)


def _looks_continuous(counts: Mapping[Any, int]) -> bool:
    K = len(counts)
    n_large = sum(count >= _MANY_ROWS for count in counts.values())
    if K <= _FEW or n_large >= 0.8 * K:
        return False
    numbers = _quantities(counts)
    if 2 * len(numbers) >= K and any(number.is_fraction for number in numbers):
        return True
    n_lone = sum(count == 1 for count in counts.values())
    sizes = [number.size for number in numbers]
    if len(sizes) < K or (0 <= min(sizes) <= 5 and max(sizes) < 2 * K):  # names, or class numbers
        return K > 10 * _FEW and n_lone > 0.9 * K
    return K > 2 * _FEW and n_lone > K / 3  # whole measurements, such as prices, leave many values with one row


def _check_spellings(counts: Mapping[Any, int], name: str, remedy: str) -> None:
    """Real values may share a gist (hid and hId), so two that do are a slip only if they look alike or one is rare."""
    spellings = defaultdict(list)
    for value in sorted(counts, key=counts.__getitem__, reverse=True):
        if isinstance(value, str | bytes):
            spellings[gist(value)].append(value)
    for texts in spellings.values():
        for usual, other in combinations(texts, 2):
            are_letters = len(bare(usual)) == len(bare(other)) == 1
            is_rare = 10 * counts[other] < counts[usual] and not are_letters
            if is_rare or bare(usual) == bare(other):
                raise ValueError(
                    f"{name} holds both {both(usual, other)}, in {counts[usual]} and {counts[other]} rows, which look "
                    f"like two spellings of one value. Make them the same, or {remedy}"
                )
