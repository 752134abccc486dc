"""The types of the options and the results, for annotating code that calls ecocloss.

A type checker wants the names in lower case, though at run time any case will do. The results are annotated for
data in memory; Dask collections give Dask arrays in place of NumPy's.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class SupportsArray(Protocol):
    """An array, a series or a frame."""

    def __array__(self) -> NDArray[Any]: ...


class Classifier(Protocol):
    """A binary learner of another library, with ``decision_function`` or ``predict_proba`` too."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
# A float, or an (L,) array for a path. Only the data tells which, and a union would refuse round() and argmin() alike.
Mean: TypeAlias = Any
Vector: TypeAlias = Sequence[float] | SupportsArray
Matrix: TypeAlias = Sequence[Vector] | SupportsArray

Design: TypeAlias = Literal[
    "onevsone", "onevsall", "ordinal", "binarycomplete", "ternarycomplete", "denserandom", "sparserandom", "hadamard"
]
BinaryLossName: TypeAlias = Literal["hinge", "exponential", "binodeviance", "logit", "linear", "hamming", "quadratic"]
BinaryLoss: TypeAlias = BinaryLossName | Callable[[Floats, Floats], Vector]
Decoding: TypeAlias = Literal["lossweighted", "lossbased", "allwein"]
ScoreType: TypeAlias = Literal["decision", "probability"]

LossName: TypeAlias = Literal[
    "classiferror",
    "classifcost",
    "mincost",
    "binodeviance",
    "exponential",
    "hinge",
    "logit",
    "quadratic",
    "crossentropy",
    "logloss",
    "brier",
]
LossFunction: TypeAlias = Callable[[NDArray[np.bool_], Floats, Floats, Floats], float | np.floating[Any]]
ECOCLoss: TypeAlias = Literal["classiferror", "classifcost"] | LossFunction
ECOCModelLoss: TypeAlias = ECOCLoss | Literal["mincost", "crossentropy", "logloss", "brier"]
Prior: TypeAlias = Literal["uniform", "empirical"] | Mapping[Any, float] | Vector

ObservationsIn: TypeAlias = Literal["rows", "columns"]
Categorical: TypeAlias = str | int | Iterable[Hashable]
Weighting: TypeAlias = Literal["relative", "counts"]
Penalty: TypeAlias = Literal["ridge", "lasso"]
Posterior: TypeAlias = bool | Literal["coupling", "softmax"]
Missing: TypeAlias = Literal["mean", "omit"]
SVMKernel: TypeAlias = Literal["gaussian", "polynomial", "linear"]
Distribution: TypeAlias = Literal["normal", "kernel", "mn", "mvmn"]
Distributions: TypeAlias = Distribution | Sequence[Distribution | None] | Mapping[Any, Distribution] | SupportsArray
Kernel: TypeAlias = Literal["normal", "box", "triangle", "epanechnikov"]
Kernels: TypeAlias = Kernel | Sequence[Kernel | None] | Mapping[Any, Kernel] | SupportsArray
_Bandwidth: TypeAlias = Literal["matlab"] | float | Vector | None
Bandwidths: TypeAlias = _Bandwidth | Sequence[_Bandwidth] | Mapping[Any, _Bandwidth]
_Support: TypeAlias = Literal["unbounded", "positive"] | Vector
Supports: TypeAlias = _Support | Sequence[_Support | None] | Mapping[Any, _Support]
Unseen: TypeAlias = Literal["skip", "prior"]

Random: TypeAlias = "int | np.integer[Any] | np.random.Generator | np.random.RandomState | np.random.SeedSequence"
Progress: TypeAlias = bool | Callable[[int, int], object]
