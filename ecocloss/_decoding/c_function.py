"""The decoder as a C function."""

import os
from typing import Any

from .plan import Plan
from .rule import Rule


class Compiled:
    """What `Decoder.compiled` gives. Both numbers are valid in this process, for as long as this object is alive.

    Attributes
    ----------
    address : int
        Of the C function that ``ecocloss.h`` describes.
    state : int
        The pointer to pass as its first argument.
    """

    def __init__(self, plan: Plan, rule: Rule) -> None:
        self._plan = plan  # which owns what the addresses point to
        self._address, self._state = plan.kernel.entry(rule.numbers)

    @property
    def address(self) -> int:
        return self._address

    @property
    def state(self) -> int:
        return self._state

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an address means nothing in another process; pickle the Decoder instead")


def get_include() -> str:
    """The folder of ``ecocloss.h``, for a C compiler's ``-I``.

    Examples
    --------
    >>> import os
    >>> os.listdir(get_include())
    ['ecocloss.h']
    """
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
