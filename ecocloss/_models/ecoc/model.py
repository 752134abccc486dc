"""The ECOC model: binary learners in front of a decoder."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._decoding.coding import Coding, as_coding
from ..._decoding.coupling import Coupling
from ..._decoding.decoder import BINARY_LOSSES, BinaryLoss, DecodedScores, Decoder
from ..._evaluation.evaluate import all_values, fill
from ..._evaluation.measures import LossFunction, loss_function
from ..._evaluation.scores import Batch, Block
from ..._inputs.arrays import Array, Codes, Floats, parameter
from ..._inputs.checks import option
from ..._inputs.labels import Classes
from ..._inputs.naming import axis_names
from ..._inputs.tables import Table, column_names
from ..._running.blocks import Progress, Run, block_rows
from ..base import Model, ModelScores, predictions
from .encoding import Encoding
from .linear import LinearBank
from .outside import OutsideBank
from .solvers import sigmoid


class ECOCModel(Model):
    """A fitted error-correcting output code classifier: immutable, thread-safe and picklable.

    Make one with `fit_ecoc`, `from_sklearn` or `ECOCModel.from_linear`.

    X is a matrix or a table; with a table, `y` and `sample_weight` may be column names, and
    ``y=None`` is the training response. `binary_loss` and `decoding` are those of `Decoder`.
    ``observations_in="columns"`` takes X as (p, n), `workers` is a number of threads, and `progress`
    is True or a function of (done, total). On a path, every result gains a leading axis of length L.

    Attributes
    ----------
    classes : (K,) array
    prior : (K,) array, or None if the model has none
    cost : (K, K) array
    coding : (K, B) int8 array
    binary_loss : str
        The default for the methods that decode.
    learners : tuple of B fitted learners
    bank
        The learners, held together as they are scored.
    sigmoid : (2, B) or (2, L, B) array, or None
        Slopes and offsets: a learner's probability is ``1 / (1 + exp(-(slope * score + offset)))``.
    predictors, response
        The column names in training, or None.
    n_predictors : int
    transformers
        The steps of an adopted pipeline before its classifier.
    """

    coding: Coding
    binary_loss: str
    bank: LinearBank | OutsideBank
    sigmoid: Floats | None
    _decoder: Decoder

    def __init__(
        self,
        coding: Any,
        bank: LinearBank | OutsideBank,
        *,
        binary_loss: str,
        classes: Any,
        sigmoid: Any = None,
        prior: Any = None,
        cost: Any = None,
        predictors: Sequence[Hashable] | None = None,
        response: Hashable | None = None,
        transformers: Sequence[Any] = (),
        n_predictors: int | None = None,
    ) -> None:
        self._describe(classes, prior, cost, predictors, n_predictors, response, transformers)
        decoder = Decoder(as_coding(coding, self.classes.tolist()), binary_loss=binary_loss)
        self._set(
            coding=decoder.coding,
            bank=bank,
            binary_loss=binary_loss,
            _decoder=decoder,
            sigmoid=None if sigmoid is None else parameter(sigmoid, "sigmoid"),
            _categorical=isinstance(bank, LinearBank)
            and any(levels is not None and levels.dtype.kind not in "iuf" for levels in bank.encoding.levels),
        )

    @classmethod
    def from_linear(
        cls,
        coding: Any,
        coef: Any,
        intercept: Any,
        *,
        learner: str = "svm",
        classes: Any = None,
        mean: Any = None,
        scale: Any = None,
        prior: Any = None,
        cost: Any = None,
    ) -> "ECOCModel":
        """Make a model of linear learners trained elsewhere: ``((x - mean) / scale) @ coef[j] + intercept[j]``.

        Parameters
        ----------
        coding : (K, B) array
        coef : (B, p) array, or (L, B, p) for a path
            MATLAB's ``Beta``, one learner a row.
        intercept : (B,) or (L, B) array
            MATLAB's ``Bias``.
        learner : {"svm", "logistic"}
            Logistic learners give probabilities, and are decoded by the quadratic loss.
        classes : (K,) labels, optional
            By default the names of the rows of `coding`, or else ``range(K)``.
        mean, scale : (p,) or (B, p) arrays, optional
            MATLAB's ``Mu`` and ``Sigma``. A column whose scale is 0 is only centred.
        prior, cost : optional
            Without a prior, losses are plain weighted means. A row with a missing cell scores NaN.

        Examples
        --------
        >>> model = ECOCModel.from_linear([[-1], [1]], [[2.0]], [-1.0], classes=["low", "high"])
        >>> model.predict([[0.0], [1.0]]).tolist()
        ['low', 'high']
        """
        logistic = option(learner, "learner", ("svm", "logistic")) == "logistic"
        (K, B), coef = as_coding(coding).shape, parameter(coef, "coef")
        if coef.ndim not in (2, 3) or coef.shape[-2] != B or not coef.size:
            hint = "; its transpose would fit" if coef.shape[-1:] == (B,) else ""
            raise ValueError(f"coef must have shape ({B}, p) or (L, {B}, p), got {coef.shape}{hint}")
        bank = LinearBank(
            coef, intercept, 0 if mean is None else mean, 1 if scale is None else scale, Encoding.plain(coef.shape[-1])
        )
        return cls(
            coding,
            bank,
            binary_loss="quadratic" if logistic else "hinge",
            classes=Classes(axis_names(coding, 0) or range(K) if classes is None else classes, K).labels,
            sigmoid=[np.ones_like(bank.intercept), np.zeros_like(bank.intercept)] if logistic else None,
            prior=prior,
            cost=cost,
            n_predictors=coef.shape[-1],
        )

    @cached_property
    def learners(self) -> tuple[Any, ...]:
        return self.bank.learners

    def __repr__(self) -> str:
        K, B = self.coding.shape
        kind = "linear" if isinstance(self.bank, LinearBank) else type(self.bank.estimators[0]).__name__
        path = "".join(f", a path of {length}" for length in self.bank.path)
        return f"<ECOCModel: {K} classes, {B} {kind} learners{path}, binary_loss={self.binary_loss!r}>"

    def _predictors_in(self, X: Any) -> Sequence[Hashable] | None:
        """An adopted booster may know "col a" only as "col_a"."""
        if self.predictors is None or getattr(self.bank, "referee", None) is None:
            return self.predictors
        present = column_names(X) or ()
        renamed = {re.sub(r"\W", "_", str(name)): name for name in present if name not in self.predictors}
        return [
            name if name in present else renamed.get(re.sub(r"\W", "_", str(name)), name) for name in self.predictors
        ]

    def _scorer(
        self, binary_loss: BinaryLoss = None, decoding: str = "lossweighted"
    ) -> Callable[[Table], "_ECOCScores"]:
        """Settle the decoding rule, and with it which of the learners' scores to read."""
        referee = getattr(self.bank, "referee", None) if binary_loss is None else None
        if binary_loss is None:
            binary_loss = self.binary_loss
        name = (
            self.binary_loss
            if callable(binary_loss)
            else option(binary_loss, "binary_loss", BINARY_LOSSES, " or a callable")
        )
        offered = (*self.bank.score_types, *(() if self.sigmoid is None else ("probability",)))
        readable = [kind for kind in BINARY_LOSSES[name] if kind in offered]
        if not readable:
            fix = "; fit with fit_posterior=True or a learner that has them" if "decision" in offered else ""
            raise ValueError(
                f"this needs {BINARY_LOSSES[name][0]} scores (binary_loss={name!r}), and the learners give "
                f"only {offered[0]} scores{fix}"
            )
        # Hamming reads either, and they can disagree, so it reads what the model's own loss does.
        score_type = readable[0] if len(readable) == 1 else BINARY_LOSSES[self.binary_loss][0]
        return partial(_ECOCScores, self, self._decoder._with_rule(binary_loss, decoding, score_type), referee)

    def loss(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: str | LossFunction = "classiferror",
        sample_weight: Any = None,
        prior: Any = None,
        cost: Any = None,
        binary_loss: BinaryLoss = None,
        decoding: str = "lossweighted",
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Any:
        """The weighted loss, as in `ecoc_loss`. `prior` and `cost` default to the model's."""
        return self._average(
            self._scorer(binary_loss, decoding),
            X,
            y,
            sample_weight,
            prior,
            observations_in,
            Run(workers, progress),
            loss_function(loss_fun, cost, ecoc=True),
            cost,
        )

    def predict(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss = None,
        decoding: str = "lossweighted",
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The (n,) labels of largest negated loss."""
        return self._per_row(
            predictions, self._scorer(binary_loss, decoding), X, observations_in, Run(workers, progress)
        )

    def neg_loss(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss = None,
        decoding: str = "lossweighted",
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Floats:
        """The (n, K) negated losses, which are this model's class scores."""
        return self._per_row(
            all_values, self._scorer(binary_loss, decoding), X, observations_in, Run(workers, progress)
        )

    def margin(
        self,
        X: Any,
        y: Any = None,
        *,
        binary_loss: BinaryLoss = None,
        decoding: str = "lossweighted",
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Floats:
        """The (n,) negated losses of the true classes, less the best of the others."""
        return self._margin(self._scorer(binary_loss, decoding), X, y, observations_in, Run(workers, progress))

    def edge(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Any = None,
        binary_loss: BinaryLoss = None,
        decoding: str = "lossweighted",
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Any:
        """The weighted mean of `margin`."""
        scorer = self._scorer(binary_loss, decoding)
        return self._average(scorer, X, y, sample_weight, prior, observations_in, Run(workers, progress))

    def binary_scores(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss = None,
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Floats:
        """The learners' (n, B) scores: decision values or probabilities, whichever `binary_loss` reads."""
        return self._per_row(_binary_scores, self._scorer(binary_loss), X, observations_in, Run(workers, progress))

    def predict_proba(
        self, X: Any, *, observations_in: str = "rows", workers: int = 1, progress: Progress = None
    ) -> Floats:
        """The (n, K) `ecoc_posterior` of the learners' probabilities; the prior where they all abstain."""
        scorer = self._scorer("quadratic")
        return self._per_row(partial(_posteriors, self._coupling), scorer, X, observations_in, Run(workers, progress))

    @cached_property
    def _coupling(self) -> Coupling:
        return Coupling(self.coding)


class _ECOCScores(DecodedScores, ModelScores):
    model: ECOCModel

    def __init__(self, model: ECOCModel, decoder: Decoder, referee: Any, table: Table) -> None:
        self.model, self.referee, self.table = model, referee, table
        bank, width = model.bank, max(*model.coding.shape, table.cells_a_row)
        if isinstance(bank, LinearBank):
            size = block_rows(width if table.sparse else max(width, bank.encoding.width))
        else:  # a call into another library costs as much as thousands of rows
            size = block_rows(width, 1 << (18 if bank.is_one_product(decoder.score_type) else 21))
        super().__init__(decoder, table.n_rows, bank.path, size)

    def best(self, block: Block) -> Codes:
        if self.referee is None:
            return super().best(block)
        return self.referee.best(self.model.bank, self.decoder, *self.model._block_of(self.table, block.rows))

    def binary(self, block: Block) -> Array:
        model, score_type = self.model, self.decoder.score_type
        assert score_type is not None
        table, rows = model._block_of(self.table, block.rows)
        if score_type == "decision" or model.sigmoid is None:
            return model.bank.scores(table, rows, block.point, score_type)
        slope, offset = model.sigmoid[:, block.point] if self.path else model.sigmoid
        return sigmoid(model.bank.scores(table, rows, block.point, None), slope, offset)


def _binary_scores(batch: Batch, run: Run) -> Array:
    scores = batch.scores
    assert isinstance(scores, _ECOCScores)
    return fill(scores, run, lambda block, out: np.copyto(out, scores.binary(block)), scores.model.coding.shape[1])


def _posteriors(coupling: Coupling, batch: Batch, run: Run) -> Array:
    scores = batch.scores
    assert isinstance(scores, _ECOCScores)

    def write(block: Block, out: Floats) -> None:
        coupling.couple(scores.binary(block), out)
        if scores.model.prior is not None:
            out[np.isnan(out[:, 0])] = scores.model.prior

    scores.block_size = min(scores.block_size, coupling.block_size)
    return fill(scores, run, write, scores.n_classes)
