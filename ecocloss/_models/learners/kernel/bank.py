"""Fitted kernel SVMs: one learner, and all of a model's."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.checks import RowError, flag, integer, option
from ...._inputs.parameters import divisors, parameter, positive, shaped
from ...._inputs.tables import Table
from ...._running.blocks import block_rows
from ...._stored import Stored
from ....typing import Floats, Integers, SVMKernel
from ..bank import Bank
from ..encoding import Encoding
from .expansion import Expansion

KERNELS = get_args(SVMKernel)


class KernelLearner(Stored):
    """A fitted kernel SVM, whose score is ``sum_i dual_coef[i] k(u, v_i) + intercept``.

    Here ``u = (x - mean) / scale / kernel_scale`` and ``v_i = support_vectors[i] / kernel_scale``.
    Each parameter is also an attribute.

    Parameters
    ----------
    support_vectors : (m, p) array
        Standardised, as MATLAB's are. p counts a categorical predictor once for each of its levels.
    dual_coef : (m,) array
        Signed: MATLAB's ``Alpha .* SupportVectorLabels``.
    intercept : float
    mean, scale : (p,) arrays
        MATLAB's ``Mu`` and ``Sigma``. A column whose scale is given as 0 is only centred.
    kernel_scale : float
    kernel : {"gaussian", "polynomial", "linear"}
        ``exp(-|u - v|^2)``, ``(1 + u @ v)^order`` or ``u @ v``.
    order : int
    """

    support_vectors: Floats
    dual_coef: Floats
    intercept: float
    mean: Floats
    scale: Floats
    kernel_scale: float
    kernel: SVMKernel
    order: int

    def __init__(
        self,
        support_vectors: Any,
        dual_coef: Any,
        intercept: float,
        mean: Any = 0.0,
        scale: Any = 1.0,
        kernel_scale: float = 1.0,
        kernel: SVMKernel = "gaussian",
        order: int = 3,
    ) -> None:
        vectors = _matrix(support_vectors, "support_vectors")
        m, p = vectors.shape
        self._set(
            support_vectors=vectors,
            dual_coef=shaped(dual_coef, "dual_coef", (m,)),
            intercept=float(shaped(intercept, "intercept", ())),
            mean=np.broadcast_to(shaped(mean, "mean", (p,), ()), p),
            scale=np.broadcast_to(divisors(scale, "scale", (p,), ()), p),
            kernel_scale=float(positive(kernel_scale, "kernel_scale", ())),
            kernel=option(kernel, "kernel", KERNELS),
            order=polynomial_order(order),
        )


class KernelBank(Bank):
    """B kernel SVMs over one pool of support vectors. `of` makes one from `KernelLearner` objects.

    Attributes
    ----------
    vectors : (m, p) array
    support, dual_coef : tuples of B arrays
        Each learner's rows of `vectors`, and their coefficients.
    intercept, kernel_scale : (B,) arrays
    mean, scale : arrays of shape (), (p,) or (B, p)
    kernel, order : tuples of B
    offset : (B,) array
        What stands for the 1 in a polynomial kernel.
    raw : bool
        Whether each learner has yet to standardise the `vectors`.
    """

    kind = "kernel"
    vectors: Floats
    support: tuple[Integers, ...]
    dual_coef: tuple[Floats, ...]
    intercept: Floats
    mean: Floats
    scale: Floats
    kernel_scale: Floats
    kernel: tuple[SVMKernel, ...]
    order: tuple[int, ...]
    encoding: Encoding
    offset: Floats
    raw: bool
    expansion: Expansion

    def __init__(
        self,
        vectors: Any,
        support: Sequence[Any],
        dual_coef: Sequence[Any],
        intercept: Any,
        mean: Any,
        scale: Any,
        kernel_scale: Any,
        kernel: Sequence[SVMKernel],
        order: Sequence[int],
        encoding: Encoding,
        offset: Any = 1.0,
        raw: bool = False,
    ) -> None:
        vectors, B, p = _matrix(vectors, "vectors"), len(support), encoding.width
        if vectors.shape[1] != p:
            raise ValueError(f"the support vectors have {vectors.shape[1]} columns, and the predictors make {p}")
        if not 0 < B == len(dual_coef) == len(kernel) == len(order):
            raise ValueError("support, dual_coef, kernel and order must each have an entry for every learner")
        rows = tuple(_rows_among(each, len(vectors)) for each in support)
        self._set(
            vectors=vectors,
            support=rows,
            dual_coef=tuple(shaped(coef, "dual_coef", own.shape) for coef, own in zip(dual_coef, rows)),
            intercept=shaped(intercept, "intercept", (B,)),
            mean=shaped(mean, "mean", (B, p), (p,), ()),
            scale=divisors(scale, "scale", (B, p), (p,), ()),
            kernel_scale=positive(kernel_scale, "kernel_scale", (B,)),
            kernel=tuple(option(each, "kernel", KERNELS) for each in kernel),
            order=tuple(map(polynomial_order, order)),
            encoding=encoding,
            offset=np.broadcast_to(shaped(offset, "offset", (B,), ()), B),
            raw=flag(raw, "raw"),
            n_learners=B,
            n_predictors=len(encoding.levels),
            needs_table=encoding.needs_table,
        )
        self._set(expansion=Expansion(self))

    @classmethod
    def of(cls, learners: Sequence[KernelLearner], encoding: Encoding) -> "KernelBank":
        """Support vectors that are equal, bit for bit, are kept once."""
        if not len(learners):
            raise ValueError("a bank needs at least one learner")
        for j, learner in enumerate(learners):
            if (p := learner.support_vectors.shape[1]) != encoding.width:
                raise ValueError(f"learner {j} has {p} columns, and the predictors make {encoding.width}")
        vectors, support = pooled([each.support_vectors for each in learners])
        names = "dual_coef", "intercept", "mean", "scale", "kernel_scale", "kernel", "order"
        fields: dict[str, Any] = {name: [getattr(each, name) for each in learners] for name in names}
        fields |= {name: fields[name][0] for name in ("mean", "scale") if np.all(fields[name] == fields[name][0])}
        return cls(vectors, support, encoding=encoding, **fields)

    def moments(self, j: int) -> Floats:
        """(2, p): a learner's mean and scale."""
        shape = len(self.support), self.encoding.width
        return np.array([np.broadcast_to(each, shape)[j] for each in (self.mean, self.scale)])

    @np.errstate(all="ignore")
    def standardised(self, j: int, rows: Integers | slice) -> Floats:
        """Some of the vectors, as a learner sees them."""
        mean, scale = self.moments(j)
        return (self.vectors[rows] - mean) / scale if self.raw else self.vectors[rows]

    def learners(self) -> tuple[KernelLearner, ...]:
        each = zip(self.support, self.dual_coef, self.intercept, self.kernel_scale, self.kernel, self.order)
        return tuple(
            KernelLearner(self.standardised(j, rows), coef, intercept, *self.moments(j), *kernel)
            for j, (rows, coef, intercept, *kernel) in enumerate(each)
        )

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...]:
        return self.encoding.names(names)

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        """Whole strips of 32 rows, and few enough for workers to share and for an interrupt to be prompt."""
        return max(32, block_rows(max(width, self.encoding.width, self.expansion.work / 2048)) // 32 * 32)

    def scores(self, table: Table, rows: slice, point: int, score_type: str | None) -> Floats:
        coded, incomplete = self.encoding.encode(table, rows)
        scores = self.expansion.scores(coded.toarray() if is_sparse(coded) else coded)
        if not (finite := np.isfinite(scores)).all():
            raise RowError(int(finite.all(axis=1).argmin()), "X is too large for this model: a kernel score overflows")
        if incomplete is not None:
            scores[incomplete] = np.nan
        return scores


def pooled(matrices: Sequence[Floats]) -> tuple[Floats, list[Integers]]:
    """The distinct rows of some float64 matrices, in order of appearance, and where each matrix's rows are in them."""
    pool: dict[bytes, int] = {}
    places = [[pool.setdefault(row.tobytes(), len(pool)) for row in each] for each in matrices]
    vectors = np.frombuffer(b"".join(pool)).reshape(len(pool), -1)
    return vectors, [np.array(each, np.min_scalar_type(len(pool))) for each in places]


def polynomial_order(order: Any) -> int:
    if not 1 <= integer(order, "order") < 2**31:
        raise ValueError(f"order must be a positive integer below 2**31, got {order}")
    return int(order)


def _matrix(value: Any, name: str) -> Floats:
    array = parameter(value, name)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"{name} must be a non-empty matrix with a vector in each row, got shape {array.shape}")
    return array


def _rows_among(value: Any, count: int) -> Integers:
    rows = np.array(value)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < count:
        raise ValueError(f"each learner's support must be a non-empty list of rows from 0 to {count - 1}, got {rows}")
    rows.flags.writeable = False
    return rows
