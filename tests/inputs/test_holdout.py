import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ecocloss as ec
from ecocloss._validation.folds import _by_class_and_draw


def test_draws_the_rows_of_matlabs_manual(iris):
    # MathWorks, "loss (ClassificationECOC)": rng(1) and a 15% holdout.
    test = ec.holdout(iris[1], 0.15, rng=np.random.RandomState(1))[1]
    assert test.tolist() == [
        1,
        8,
        15,
        17,
        18,
        32,
        46,
        50,
        59,
        62,
        73,
        75,
        80,
        92,
        94,
        100,
        109,
        117,
        126,
        128,
        134,
        147,
    ]


@given(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=60), st.floats(0.01, 0.99))
def test_is_a_stratified_partition_of_the_labelled_rows(y, fraction):
    train, test = ec.holdout(y, fraction, rng=0)
    assert sorted([*train, *test]) == [i for i, label in enumerate(y) if label]
    for label in set(y) - {None}:
        tested = sum(y[i] == label for i in test)
        assert tested < y.count(label)
        assert abs(tested - fraction * y.count(label)) <= 1


def test_rounding_does_not_lose_a_test_row():
    assert len(ec.holdout([0] * 100, 0.29, rng=0)[1]) == 29


@pytest.mark.parametrize(("fraction", "rng"), [(0, 0), (1, 0), (np.nan, 0), ("half", 0), (0.5, -1), (0.5, "seed")])
def test_bad_input(fraction, rng):
    with pytest.raises((ValueError, TypeError), match="(test_fraction|rng) must be"):
        ec.holdout([0, 0, 1, 1], fraction, rng=rng)


def test_a_row_count_splits_as_one_class_does():
    assert ec.kfold(23, 5, rng=0).tolist() == ec.kfold(["a"] * 23, 5, rng=0).tolist()
    train, test = ec.holdout(np.int64(23), 0.3, rng=0)
    assert len(test) == 6
    assert sorted([*train, *test]) == list(range(23))
    for count in (1, -5, True):
        with pytest.raises((ValueError, TypeError), match="y"):
            ec.holdout(count, 0.5)


CODES = np.arange(47) * 7 % 11 % 3  # 0, 1 and 2 first appear in that order
TEXT = np.array(["run", "walk", "sit"])[CODES]


def partitions(y, make_rng):
    """Each call's split, with the same random numbers."""
    folds = ec.kfold(y, 5, rng=make_rng(1))
    X = np.random.default_rng(0).normal(size=(len(y), 1))
    assert_array_equal(ec.cross_validate(ec.fit_naive_bayes, X, y, folds=5, rng=make_rng(1)).folds, folds)
    return folds.tolist(), ec.holdout(y, 0.3, rng=make_rng(1))[1].tolist()


@pytest.mark.parametrize("y", [TEXT, TEXT.tolist(), TEXT.astype(bytes), pd.Series(TEXT, dtype="string")], ids=type)
def test_a_random_state_numbers_text_by_first_appearance(y):
    assert partitions(y, np.random.RandomState) == partitions(CODES, np.random.RandomState)


def test_a_missing_label_is_not_a_first_appearance():
    assert partitions(["", *TEXT], np.random.RandomState) == partitions([None, *CODES], np.random.RandomState)


@pytest.mark.parametrize("make_rng", [int, np.random.default_rng, lambda s: np.random.Generator(np.random.MT19937(s))])
def test_other_seeds_sort_text(make_rng):
    assert partitions(TEXT, make_rng) == partitions(np.array([0, 2, 1])[CODES], make_rng)


def test_a_categorical_keeps_its_own_order():
    y = pd.Categorical(TEXT, ["walk", "sit", "run"])
    assert partitions(y, np.random.RandomState) == partitions(y.codes, np.random.RandomState)
    assert partitions(y, np.random.RandomState) != partitions(TEXT, np.random.RandomState)


@pytest.mark.parametrize("n", [0, 1, 2, 64, 1000])
def test_rows_are_ordered_by_the_last_bits_of_their_draws_and_then_by_number(n):
    rng = np.random.default_rng(n)
    classes = rng.choice([0, 1, 2, 70_000], n)
    draws = rng.choice([0, 0.5, 1 - 2.0**-51], n) + rng.integers(4, size=n) * 2.0**-53
    assert_array_equal(_by_class_and_draw(classes, draws), np.lexsort((draws, classes)))
