"""A decoding rule: the binary loss, how its terms are averaged, and what kind of score it reads."""

from collections.abc import Callable
from typing import Any

from .._inputs.checks import option
from .._kernels import MET_OUTSIDE_UNIT, vector
from ..typing import BinaryLoss, Floats

# The score types that each loss can read, the usual one first.
BINARY_LOSSES = {
    "hinge": ("decision",),
    "exponential": ("decision",),
    "binodeviance": ("decision",),
    "logit": ("decision",),
    "linear": ("decision",),
    "hamming": ("decision", "probability"),
    "quadratic": ("probability",),
}
DECODINGS = vector.DECODINGS


class Rule:
    """The three options, checked. `numbers` is a named loss's rule as the kernels take it."""

    def __init__(
        self, binary_loss: str | BinaryLoss | None, decoding: str = "lossweighted", score_type: str | None = None
    ) -> None:
        self.decoding = option(decoding, "decoding", DECODINGS)
        self.score_type = None if score_type is None else option(score_type, "score_type", ("decision", "probability"))
        self.probabilities = self.score_type == "probability"
        self.binary_loss: str | Callable[[Floats, Floats], Any]
        if callable(binary_loss):
            if self.decoding != "lossweighted":
                raise ValueError(
                    f"a callable binary_loss does its own aggregating, so decoding={decoding!r} cannot apply"
                )
            self.binary_loss = binary_loss
        else:
            usual = "quadratic" if self.probabilities else "hinge"
            name = loss_name(usual if binary_loss is None else binary_loss)
            self.binary_loss = name
            if self.score_type not in (None, *BINARY_LOSSES[name]):
                raise ValueError(
                    f"binary_loss={name!r} needs score_type={BINARY_LOSSES[name][0]!r}, got {score_type!r}"
                )
            self.probabilities = (self.score_type or BINARY_LOSSES[name][0]) == "probability"
            self.numbers = vector.BINARY_LOSSES.index(name), DECODINGS.index(self.decoding), self.probabilities
        self.refused = MET_OUTSIDE_UNIT if self.probabilities else 0  # of what a kernel may meet
        # Any other loss reads only one type of score, and so says what they are.
        self.assumes_decisions = score_type is None and (binary_loss is None or self.binary_loss == "hamming")


def loss_name(binary_loss: Any) -> str:
    return option(binary_loss, "binary_loss", BINARY_LOSSES, " or a callable")
