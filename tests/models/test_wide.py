"""Sparse rows, and many categorical columns, which are scored by adding up rows of a table of weights."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB

import ecocloss as ec
from ecocloss._inputs.levels import LevelCodes, Levels
from ecocloss._inputs.tables import Table
from ecocloss._models.learners.linear.sparse_bank import SparseLinearBank
from ecocloss._models.products import sparse_product

WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 24, 25, 47, 48, 49, 97, 200]  # round each build's vector, and its registers


def counts(seed, n, p):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 5, (n, p)) * (rng.random((n, p)) < 0.2)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices = X.indices.astype(np.int64)
    X.indptr = X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("width", WIDTHS)
def test_a_sparse_product_is_the_sum_in_the_order_of_the_cells(width, build):
    rng = np.random.default_rng(width)
    X = counts(width, 9, 30) * np.pi
    X[4] = 0
    weights = rng.normal(size=(30, width))
    start = rng.normal(size=width)
    expected = sum(X[:, [j]] * weights[j] for j in range(30)) + start
    for rows in sparse.csr_array(X), with_long_indices(X):
        product, finite = sparse_product(rows, weights, start)
        assert finite
        assert_array_equal(product, expected)
    for k in range(width):
        assert not sparse_product(rows, weights, np.where(np.arange(width) == k, np.inf, start))[1]


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("order", "CF")
def test_levels_are_added_four_columns_at_a_time(width, order, build):
    rng = np.random.default_rng(width)
    table = rng.normal(size=(11, width + -width % 8))
    codes = rng.integers(11, size=(7, 10)).astype(np.uint32, order=order)
    out = np.array(rng.normal(size=(7, width)), order=order)
    expected = sum((sum(table[codes.T[j : j + 4], :width]) for j in (0, 4, 8)), out)
    ec._kernels.vector.add_levels(codes, table, out)
    assert_array_equal(out, expected)
    with pytest.raises(ValueError, match="a row of the table"):
        ec._kernels.vector.add_levels(codes, table[: codes.max()], out)


@pytest.mark.parametrize(("p", "K"), [(1, 2), (3, 5), (4, 13), (41, 30)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame, lambda X: X[::-1][::-1]])
def test_booleans_give_the_bits_that_zeros_and_ones_do(p, K, form, build):
    rng = np.random.default_rng(p)
    X = rng.random((200, p)) < 0.3
    X[:100, 0] = False
    for training in X[:100], ~X[:100], X[100:]:  # the first two lack a level
        model = ec.fit_naive_bayes(training, np.arange(100) % K, check_data=False)
        for rows in training[:7], X:
            assert_array_equal(model.predict_proba(form(rows)), model.predict_proba(rows.astype(float)))
            assert_array_equal(model.log_density(form(rows)), model.log_density(rows.astype(float)))


@pytest.mark.parametrize(("p", "K"), [(1, 2), (3, 5), (41, 9)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_so_they_do_for_linear_learners(p, K, form, build):
    X = np.random.default_rng(p).random((200, p)) < 0.3
    model = ec.fit_ecoc(X, np.arange(200) % K, check_data=False)
    for rows in X[:1], X[:7], X:
        assert_array_equal(model.binary_scores(form(rows)), model.binary_scores(rows.astype(float)))


def random_bank(n_learners, n_predictors):
    """From columns that every learner has to some that none has. Only even ones are known, and column 2 was empty."""
    rng = np.random.default_rng(n_learners)
    slopes = rng.normal(size=(n_learners, 20)) * (rng.random((n_learners, 20)) < np.linspace(1, 0, 20) ** 4)
    slopes[:, 1] = 0
    fill = np.where(np.arange(20) == 1, np.nan, rng.normal(size=20))
    rows = sparse.csr_array(slopes)
    intercept = rng.normal(size=n_learners)
    arguments = rows.indptr, rows.indices, rows.data, intercept
    return [
        SparseLinearBank(n_predictors, np.arange(0, 40, 2), fill, omit, *arguments) for omit in (False, True)
    ], slopes


@pytest.mark.parametrize("n_learners", [1, 3, 77, 400])
@pytest.mark.parametrize("n_predictors", [41, 2**40])
def test_a_sparse_bank_scores_as_its_dense_slopes_do(n_learners, n_predictors, build):
    (filling, omitting), slopes = random_bank(n_learners, n_predictors)

    def table_of(X):
        rows = sparse.csr_array(X)
        return Table(sparse.csr_array((rows.data, rows.indices, rows.indptr), (len(X), n_predictors)))

    X = counts(0, 12, 41).astype(float)
    assert_allclose(filling.scores(table_of(X), 0, None), X[:, :40:2] @ slopes.T + filling.intercept, atol=1e-13)
    X[[0, 1, 2, 3], [0, 2, 5, 30]] = np.nan
    filled = np.where(np.isnan(X[:, :40:2]), np.nan_to_num(filling.fill), X[:, :40:2])
    expected = filled @ slopes.T + filling.intercept
    assert_allclose(filling.scores(table_of(X), 0, None), expected, atol=1e-13)
    expected[[0, 2, 3]] = np.nan
    assert_allclose(omitting.scores(table_of(X), 0, None), expected, atol=1e-13)
    X[7, 5] = np.inf  # in a column without slopes
    with pytest.raises(ValueError, match="column 5 of X must be finite"):
        filling.scores(table_of(X), 0, None)


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, with_long_indices, lambda X: sparse.csr_array(X, dtype=np.float32)]
)
def test_sparse_rows_in_several_blocks_score_as_dense_ones(form):
    X = counts(1, 33_000, 12)
    y = X[:, :3].argmax(axis=1)
    head = sparse.csr_array(X[:300]), y[:300]
    ecoc = ec.fit_ecoc(*head, coding="onevsall")
    assert_array_equal(ecoc.neg_loss(form(X)), ecoc.neg_loss(X))
    estimator = MultinomialNB().fit(*head)
    tokens = ec.fit_naive_bayes(*head, distribution="mn")
    assert_allclose(tokens.predict_proba(form(X)), estimator.predict_proba(X), rtol=1e-11)
    assert_array_equal(ec.from_sklearn(estimator).predict(form(X)), estimator.predict(form(X)))
    X[32_900, 4] = -1
    with pytest.raises(ValueError, match="column 4 of X must be a finite count.*32900|32900.*column 4"):
        tokens.predict(form(X))


LEVELS = [[False, True], [True], [3, -2, 7], [0.0, 2.0], [0.5, 1.0], [1, 10**6], [2**62, 2**62 + 1], ["0", "1"]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, ">i4", np.int64, np.uint64, np.float32, float, object])
@pytest.mark.parametrize("order", "CF")
def test_columns_are_coded_together_as_each_is_alone(dtype, order):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2, 3, 7, -2, 255, 10**6, 2**62 + 1], (60, len(LEVELS)))
    X[:, :2] %= 2
    X = X.astype(dtype, order=order)
    if X.dtype.kind in "fO":
        X[rng.random(X.shape) < 0.1] = np.nan
        X[0, 2:] = 0.5
    levels = dict(enumerate(map(Levels, LEVELS)))
    for cells in X, np.ma.masked_where(rng.random(X.shape) < 0.1, X), X[:0], X[::-2]:
        table = Table(cells)
        codes, all_known = LevelCodes(levels).encode(table)
        assert all_known == (codes >= LevelCodes.FIRST).all()
        first = LevelCodes.FIRST
        for j, own in levels.items():
            names = {Levels.MISSING: LevelCodes.MISSING, Levels.UNSEEN: LevelCodes.UNSEEN}
            assert codes[:, j].tolist() == [names.get(code, first + code) for code in own.encode(table.column(j))]
            first += len(own.values)


@pytest.mark.parametrize(("cell", "message"), [(np.inf, "must be finite"), (2, "in training it held booleans")])
def test_a_cell_that_is_no_boolean_is_named(cell, message):
    X = counts(2, 40, 6) > 0
    model = ec.fit_naive_bayes(X, np.arange(40) % 2)
    X = X.astype(float)
    X[17, 4] = cell
    with pytest.raises(ValueError, match=f"column 4.*{message}"):
        model.predict(X)


@pytest.mark.parametrize(("peer", "m"), [(BernoulliNB, 2), (CategoricalNB, 4)])
def test_many_categorical_columns_give_scikit_learns_posteriors(peer, m, build):
    rng = np.random.default_rng(m)
    X = rng.integers(m, size=(203, 150))
    y = rng.integers(13, size=203)
    model = ec.fit_naive_bayes(X > 0 if m == 2 else X, y, distribution="mvmn")
    assert_allclose(model.predict_proba(X), peer().fit(X, y).predict_proba(X), rtol=1e-10)


CONTAINERS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "categories": lambda frame: frame.astype({name: "category" for name in frame if name.startswith("b")}),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
    "reversed": lambda frame: frame.iloc[:, ::-1],
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
@pytest.mark.parametrize("others", [[], ["x"], ["x", "text"]])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_frame_of_booleans_is_read_as_its_columns_are_one_by_one(container, fit, others, gaps):
    rng = np.random.default_rng(3)
    n = 8300  # too many to be converted at once
    frame = pd.DataFrame(rng.random((n, 4)) < 0.4).add_prefix("b")
    y = frame["b0"].to_numpy() + rng.integers(2, size=n)
    if gaps:
        frame = frame.astype("boolean").mask(rng.random(frame.shape) < 0.1)
    frame[others] = pd.DataFrame({"x": rng.normal(size=n), "text": rng.choice(["u", "v"], n)})[others]
    columns = {name: frame[name].to_numpy(object) for name in frame}  # objects are never read together
    expected = fit({name: cells[:200] for name, cells in columns.items()}, y[:200])
    model = fit(container(frame[:200]), y[:200])
    margins = expected.margin(columns, y)
    for rows in slice(1), slice(1100), slice(None):
        assert_allclose(expected.margin(container(frame[rows]), y[rows]), margins[rows], rtol=0, atol=1e-14)
    assert_allclose(model.margin(columns, y), margins, atol=1e-3)  # the order of the columns moves the solver


@pytest.mark.parametrize("standardize", [False, True])
def test_looking_up_the_levels_weights_is_the_product_with_their_columns(standardize, build):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"a": rng.integers(4, size=90), "x": rng.normal(50, size=90), "b": rng.random(90) < 0.5})
    frame["empty"] = np.nan
    model = ec.fit_ecoc(frame, np.arange(90) % 5, learner=ec.LinearSVM(standardize=standardize), categorical=["a"])
    frame.loc[3, "a"] = 9
    coded = np.column_stack([frame["a"].to_numpy()[:, None] == range(4), frame["x"], ~frame["b"], frame["b"], [0] * 90])
    expected = [(coded - each.mean) / each.scale @ each.coef + each.intercept for each in model.learners]
    assert_allclose(model.binary_scores(frame), np.transpose(expected), atol=1e-11)
