"""Training an ECOC model."""

from typing import Any, NamedTuple

import numpy as np

from .._functions.coding import DESIGNS, Coding, as_coding, coding_matrix
from .._inputs.arrays import Array, Codes, Floats, is_missing, is_sparse, rows_with_gaps
from .._inputs.checks import flag, listing, logger, option, warn
from .._inputs.tables import take_rows
from .._inputs.weights import shares
from .._running.blocks import Progress, Run
from .ecoc import ECOCModel
from .learners import LinearLogistic, LinearSVM, Settings
from .linear import LinearBank, fit_encoding
from .outside import OutsideBank, check_learner, fit_outside, natural_loss, offered_scores, score_outside
from .solvers import MAX_RANGE, MAX_SIDE, fit_sigmoid
from .training import TrainingSet

_DEFAULT_LEARNER = LinearSVM()
_MAX_CELLS = 1 << 28  # of the dense matrix that sparse or categorical predictors may grow into


def fit_ecoc(
    X: Any,
    y: Any,
    *,
    learner: Any = _DEFAULT_LEARNER,
    coding: Any = "onevsone",
    fit_posterior: bool = False,
    missing: str = "mean",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Any = None,
    cost: Any = None,
    observations_in: str = "rows",
    rng: Any = None,
    workers: int = 1,
    progress: Progress = None,
) -> ECOCModel:
    """Fit one binary learner for each column of a coding matrix, like MATLAB's ``fitcecoc``.

    Parameters
    ----------
    X : (n, p) array, sparse matrix or table
        A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array.
    y : (n,) labels, or a column name
        Rows with a missing label or no weight are left out.
    learner : LinearSVM, LinearLogistic, or a scikit-learn-style classifier or pipeline
    coding : design name (see `coding_matrix`) or (K, B) array
    fit_posterior : bool
        Fit Platt's sigmoid to each learner's training scores, which gives `predict_proba`.
    missing : {"mean", "omit"}
        The built-in learners fill a missing number with its column's mean. ``"omit"`` leaves
        incomplete rows out of training, and the built-in learners then score such rows NaN.
    classes : (K,) labels, optional
        By default the sorted labels, or a categorical's in its own order.
    sample_weight : (n,) array or a column name, optional
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        By default the weighted class shares. Row weights are scaled to it.
    cost : (K, K) array, optional
        Weights each row by the mean cost of taking its class for one on the learner's other side.
    observations_in : {"rows", "columns"}
    rng : seed, Generator or RandomState, optional
        For the random designs.
    workers : int
        Learners fitted at once, on threads; -1 for every core.
    progress : True or a function of (learners done, total), optional

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_ecoc(X, y).loss(X, y), 4)
    0.0067
    """
    run = Run(workers, progress)
    omit = option(missing, "missing", ("mean", "omit")) == "omit"
    fit_posterior = flag(fit_posterior, "fit_posterior")
    built_in = isinstance(learner, Settings)
    if not built_in:
        check_learner(learner)
    data = TrainingSet(X, y, classes, sample_weight, prior, cost, observations_in, documents=not built_in)
    if omit:
        data.keep(_complete_rows(data), "no missing cell")
    problems = _Problems(data, _choose_coding(coding, data, rng))

    bank: LinearBank | OutsideBank
    if built_in:
        bank, sigmoid = _fit_built_in(learner, problems, omit, fit_posterior, run)
        binary_loss = learner.binary_loss
    else:
        bank, sigmoid = _fit_outside(learner, problems, fit_posterior, run)
        binary_loss = natural_loss(bank.estimators[0])[0]
    binary_loss = "quadratic" if fit_posterior else binary_loss
    logger.debug("fitted %d of %r; binary_loss=%r suits their scores", problems.coding.shape[1], learner, binary_loss)
    return ECOCModel(problems.coding, bank, binary_loss=binary_loss, sigmoid=sigmoid, **data.description())


def _choose_coding(coding: Any, data: TrainingSet, rng: Any) -> Coding:
    if isinstance(coding, str):
        return coding_matrix(len(data.classes), option(coding, "coding", DESIGNS, " or a matrix"), rng=rng)
    matrix = as_coding(coding, list(data.classes.index))
    if len(one_sided := np.flatnonzero((matrix.max(axis=0) < 1) | (matrix.min(axis=0) > -1))):
        raise ValueError(f"coding needs a +1 and a -1 in every column; columns {listing(one_sided.tolist())} lack one")
    return matrix


def _complete_rows(data: TrainingSet) -> Array:
    """Which rows have a value in every column that is not empty."""
    table = data.table
    if table.sparse:
        return ~rows_with_gaps(table.matrix)[data.rows]
    complete = np.ones(len(data.rows), bool)
    for j, categorical in enumerate(table.categorical()):
        if categorical:
            codes, values = table.column(j).factorize(slice(None))
            gaps = np.array(list(map(is_missing, values)))[codes[data.rows]]
        else:
            gaps = np.isnan(table.column(j).numbers(slice(None)))[data.rows]
        complete &= ~gaps | gaps.all()
    return complete


class _Problem(NamedTuple):
    rows: Codes  # among the training set's
    signs: Floats
    v: Floats  # weights that sum to 1


class _Problems:
    """The two-class problem of each column."""

    def __init__(self, data: TrainingSet, coding: Coding) -> None:
        self.data, self.coding, self.prior = data, coding, data.prior
        self.within_class = np.empty(len(data.rows))
        for rows in data.members:
            self.within_class[rows] = shares(data.weights[rows])

    @np.errstate(all="ignore")
    def problem(self, j: int) -> _Problem:
        data, column = self.data, self.coding[:, j]
        weight = np.where(column != 0, self.prior, 0)
        for side in (column > 0, column < 0):
            other = (column != 0) & ~side
            if data.cost is not None:
                weight[side] *= data.cost[np.ix_(side, other)] @ shares(self.prior[other])
            if not weight[side].sum() > 0:
                raise ValueError(
                    f"learner {j} has no weight on the side of {listing(data.classes.labels[side].tolist())}: "
                    "each side needs a class whose prior, and whose cost of being taken for the other, is positive"
                )
        rows = np.sort(np.concatenate([data.members[k] for k in np.flatnonzero(column)]))
        truth = data.truth[rows]
        v = shares(self.within_class[rows] * weight[truth])
        return _Problem(rows[v > 0], column[truth[v > 0]].astype(np.float64), v[v > 0])

    def fit_each(self, fit: Any, run: Run) -> list[Any]:
        """Call ``fit(problem)`` for each column, and return each of its results across the columns."""
        results: list[Any] = []
        B = self.coding.shape[1]
        run.each(lambda j: fit(self.problem(j)), range(B), results.append, total=B, step=1, unit="learner")
        return list(zip(*results))


def _check_size(problems: _Problems, width: int) -> None:
    table, n_rows = problems.data.table, len(problems.data.rows)
    tallest = np.einsum("k,kj->j", np.bincount(problems.data.truth), problems.coding != 0).max()
    grows = table.sparse or width > 2 * table.n_columns
    if min(tallest, width) > MAX_SIDE or (grows and n_rows * width > _MAX_CELLS):
        raise ValueError(
            f"{n_rows} rows by {width} coded columns is too large for the built-in learners, which work on a "
            f"dense matrix with at most {MAX_SIDE} rows or at most {MAX_SIDE} columns a learner; pass "
            "learner=sklearn.svm.LinearSVC() or sklearn.linear_model.SGDClassifier()"
        )


def _fit_built_in(
    settings: Settings, problems: _Problems, omit: bool, fit_posterior: bool, run: Run
) -> tuple[LinearBank, Any]:
    data = problems.data
    _check_size(problems, data.table.n_columns)
    encoding = fit_encoding(data, omit, 1e300 if settings.standardize else MAX_RANGE)
    _check_size(problems, encoding.width)
    coded = encoding.encode(data.kept_table(), slice(None))[0]
    coded = np.asarray(coded.toarray() if is_sparse(coded) else coded, np.float64)

    def fit(problem: _Problem) -> tuple[Any, ...]:
        X = coded[problem.rows]
        learner, converged = settings._fit(X, problem.signs, problem.v)
        sigmoid = np.array([np.ones_like(learner.intercept), np.zeros_like(learner.intercept)])
        if fit_posterior:
            scores = np.atleast_2d((((X - learner.mean) / learner.scale) @ learner.coef.T + learner.intercept).T)
            sigmoid = np.array([fit_sigmoid(f, problem.signs, problem.v) for f in scores]).T.reshape(sigmoid.shape)
        return learner, converged, sigmoid

    learners, converged, sigmoids = problems.fit_each(fit, run)
    if stopped := [j for j, done in enumerate(converged) if not done]:
        warn(
            f"the solver stopped short of the optimum for learners {listing(stopped)}; try standardize=True",
            RuntimeWarning,
        )
    has_probabilities = fit_posterior or isinstance(settings, LinearLogistic)
    return LinearBank.of(learners, encoding), np.stack(sigmoids, axis=-1) if has_probabilities else None


def _fit_outside(learner: Any, problems: _Problems, fit_posterior: bool, run: Run) -> tuple[OutsideBank, Any]:
    table = problems.data.kept_table()
    everything = table.native(slice(None), table.names)

    def fit(problem: _Problem) -> tuple[Any, ...]:
        X = take_rows(everything, problem.rows)
        estimator = fit_outside(learner, X, problem.signs, problem.v)
        if not fit_posterior:
            return estimator, None
        scores = score_outside(estimator, X, offered_scores(estimator)[0])
        return estimator, fit_sigmoid(scores[:, 0].astype(np.float64), problem.signs, problem.v)

    estimators, sigmoids = problems.fit_each(fit, run)
    return OutsideBank(estimators, len(estimators), table.names), np.transpose(sigmoids) if fit_posterior else None
