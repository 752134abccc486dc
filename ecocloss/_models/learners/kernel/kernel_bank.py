"""Fitted kernel SVMs: one learner, and all of a model's."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, get_args

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.checks import flag, integer, option
from ...._inputs.parameters import divisors, indices, parameter, positive, shaped
from ...._inputs.tables import Table
from ...._running.blocks import block_rows
from ...._stored import Stored, replaced
from ....typing import Floats, Integers, SVMKernel
from ...moments import Standardisation
from ..bank import Bank, EncodedBank, path_of
from ..encoding import Encoding
from .expansion import Expansion, Shape, Terms, unit_for

KERNELS = get_args(SVMKernel)


class KernelLearner(Stored):
    """A fitted kernel SVM, whose score is ``sum_i dual_coef[i] k(u, v_i) + intercept``.

    Here ``u = (x - mean) / scale / kernel_scale`` and ``v_i = support_vectors[i] / kernel_scale``.
    Each parameter is also an attribute.

    Parameters
    ----------
    support_vectors : (m, p) array
        Standardised, as MATLAB's are. p counts a categorical predictor once for each of its levels.
    dual_coef : (m,) array, or (L, m) for a path
        Signed: MATLAB's ``Alpha .* SupportVectorLabels``.
    intercept : float, or (L,) array
    mean, scale : (p,) arrays
        MATLAB's ``Mu`` and ``Sigma``. A column whose scale is given as 0 is only centred.
    kernel_scale : float
    kernel : {"gaussian", "polynomial", "linear"}
        ``exp(-|u - v|^2)``, ``(1 + u @ v)^order`` or ``u @ v``.
    order : int
    """

    support_vectors: Floats
    dual_coef: Floats
    intercept: Any
    mean: Floats
    scale: Floats
    kernel_scale: float
    kernel: SVMKernel
    order: int

    def __init__(
        self,
        support_vectors: Any,
        dual_coef: Any,
        intercept: Any,
        mean: Any = 0.0,
        scale: Any = 1.0,
        kernel_scale: float = 1.0,
        kernel: SVMKernel = "gaussian",
        order: int = 3,
    ) -> None:
        vectors = _matrix(support_vectors, "support_vectors")
        m, p = vectors.shape
        path = np.shape(dual_coef)[-2:-1]
        intercept = shaped(intercept, "intercept", path)
        self._set(
            support_vectors=vectors,
            dual_coef=shaped(dual_coef, "dual_coef", (*path, m)),
            intercept=intercept if path else float(intercept),
            mean=np.broadcast_to(shaped(mean, "mean", (p,), ()), p),
            scale=np.broadcast_to(divisors(scale, "scale", (p,), ()), p),
            kernel_scale=float(positive(kernel_scale, "kernel_scale", ())),
            kernel=option(kernel, "kernel", KERNELS),
            order=polynomial_order(order),
        )


class KernelBank(EncodedBank):
    """B kernel SVMs over one pool of support vectors. `of` makes one from `KernelLearner` objects.

    Attributes
    ----------
    vectors : (m, p) array
    support, dual_coef : tuples of B arrays
        Each learner's rows of `vectors`, and their coefficients, which on a path have a leading axis.
    intercept : (B,) or (L, B) array
    kernel_scale : (B,) array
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
    offset: Floats
    raw: bool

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
        vectors = _matrix(vectors, "vectors")
        B = len(support)
        p = self._set_encoding(encoding)
        path = path_of(intercept)
        if vectors.shape[1] != p:
            raise ValueError(f"the support vectors have {vectors.shape[1]} columns, and the predictors make {p}")
        if not 0 < B == len(dual_coef) == len(kernel) == len(order):
            raise ValueError("support, dual_coef, kernel and order must each have an entry for every learner")
        support, dual_coef = _checked_terms(support, dual_coef, len(vectors), path)
        self._set(
            vectors=vectors,
            support=support,
            dual_coef=dual_coef,
            intercept=shaped(intercept, "intercept", (*path, B)),
            mean=shaped(mean, "mean", (B, p), (p,), ()),
            scale=divisors(scale, "scale", (B, p), (p,), ()),
            kernel_scale=positive(kernel_scale, "kernel_scale", (B,)),
            kernel=tuple(option(each, "kernel", KERNELS) for each in kernel),
            order=tuple(map(polynomial_order, order)),
            offset=np.broadcast_to(shaped(offset, "offset", (B,), ()), B),
            raw=flag(raw, "raw"),
            path=path,
            n_learners=B,
        )

    @classmethod
    def of(cls, learners: Sequence[KernelLearner], encoding: Encoding) -> "KernelBank":
        """Support vectors that are equal, bit for bit, are kept once."""
        vectors, support = pooled([each.support_vectors for each in learners])
        means = np.array([each.mean for each in learners])
        scales = np.array([each.scale for each in learners])
        return cls(
            vectors,
            support,
            dual_coef=[each.dual_coef for each in learners],
            intercept=np.stack([each.intercept for each in learners], axis=-1),
            mean=means[0] if (means == means[0]).all() else means,
            scale=scales[0] if (scales == scales[0]).all() else scales,
            kernel_scale=[each.kernel_scale for each in learners],
            kernel=[each.kernel for each in learners],
            order=[each.order for each in learners],
            encoding=encoding,
        )

    def _frames(self) -> list[Standardisation]:
        shape = self.n_learners, self.encoding.width
        return list(map(Standardisation, np.broadcast_to(self.mean, shape), np.broadcast_to(self.scale, shape)))

    @np.errstate(all="ignore")
    def learners(self) -> tuple[KernelLearner, ...]:
        return tuple(
            KernelLearner(
                frame.applied_to(self.vectors[self.support[j]]) if self.raw else self.vectors[self.support[j]],
                self.dual_coef[j],
                self.intercept[..., j],
                mean=frame.mean,
                scale=frame.scale,
                kernel_scale=self.kernel_scale[j],
                kernel=self.kernel[j],
                order=self.order[j],
            )
            for j, frame in enumerate(self._frames())
        )

    def select(self, point: int) -> Bank:
        support, dual_coef = zip(*(self._used_at(point, j) for j in range(self.n_learners)))
        used, places = np.unique(np.concatenate(support), return_inverse=True)
        ends = np.cumsum([len(rows) for rows in support])
        return replaced(
            self,
            vectors=self.vectors[used],
            support=np.split(places, ends[:-1]),
            dual_coef=dual_coef,
            intercept=self.intercept[point],
        )

    def _used_at(self, point: int, j: int) -> tuple[Integers, Floats]:
        """A learner's support and coefficients, less the vectors that only other points of the path need."""
        if not self.path:
            return self.support[j], self.dual_coef[j]
        coef = self.dual_coef[j][point]
        used = coef != 0 if coef.any() else slice(1)
        return self.support[j][used], coef[used]

    @cached_property
    def _expansions(self) -> list[Expansion]:
        """One for each point of the path."""
        units = [unit_for(scale) for scale in self.kernel_scale.tolist()]
        scales = (self.kernel_scale / units).tolist()
        shapes = list(map(Shape.of, self.kernel, scales, self.order, self.offset.tolist()))
        frames = self._frames()
        expansions = []
        for point, intercepts in enumerate(np.atleast_2d(self.intercept).tolist()):
            learners = [
                Terms(*self._used_at(point, j), intercept, shapes[j], units[j], frames[j])
                for j, intercept in enumerate(intercepts)
            ]
            expansions.append(Expansion(self.vectors, learners, raw=self.raw))
        return expansions

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        """At most about 2^29 multiplications, so that workers can share the blocks, and an interrupt is prompt."""
        work = sum(each.work for each in self._expansions)
        return block_rows(max(width, self.encoding.width, work / 2048))

    def _coded_scores(self, coded: Any, point: int) -> Floats:
        return self._expansions[point].scores(coded.toarray() if is_sparse(coded) else coded)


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


def _checked_terms(
    support: Sequence[Any], dual_coef: Sequence[Any], n_vectors: int, path: tuple[int, ...]
) -> tuple[tuple[Integers, ...], tuple[Floats, ...]]:
    """Read-only copies of each learner's rows and coefficients. They are checked end to end, which is quicker."""
    support = list(map(np.asarray, support))
    dual_coef = list(map(np.asarray, dual_coef))
    for rows, coef in zip(support, dual_coef):
        if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
            raise ValueError(f"each learner's support must be a non-empty list of row numbers, got {rows}")
        if coef.shape != (*path, len(rows)):
            raise ValueError(f"dual_coef must be of shape {(*path, len(rows))}, got shape {coef.shape}")
    rows = indices(np.concatenate(support), "support", n_vectors)
    coef = parameter(np.concatenate(dual_coef, axis=-1), "dual_coef")
    parts = [slice(*ends) for ends in pairwise(accumulate(map(len, support), initial=0))]
    return tuple(rows[part] for part in parts), tuple(coef[..., part] for part in parts)
