"""A coding matrix compiled for the kernels."""

from .. import _kernels
from .._inputs.arrays import Array, Codes, Floats
from .coding import Coding


class Plan:
    """What the kernels need of a coding matrix, under any rule. Threads may share one."""

    def __init__(self, coding: Coding) -> None:
        self.coding = coding
        self._additions, self._counts = _kernels.scalar.make_plan(coding)

    def decode(self, rule: tuple[int, int, bool], scores: Array, values: Floats | None, chosen: Codes | None) -> int:
        """Fill whichever of the (n, K) negated losses and the (n,) classes is given. Returns MET_ bits."""
        return _kernels.vector.decode(self._additions, self._counts, rule, scores, values, chosen)
