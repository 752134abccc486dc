import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec
from ecocloss import plot

CALLS = [
    (plot.coding_matrix, [ec.coding_matrix(3)]),
    (plot.binary_losses, []),
    (plot.classification_losses, []),
    (plot.loss_path, [[1, 2], [0.2, 0.1]]),
    (plot.margins, [list("aab"), [1, np.nan, -1]]),
]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(("draw", "arguments"), CALLS)
def test_draws_on_the_given_axes_and_labels_them(draw, arguments):
    figure, ax = pyplot.subplots()
    assert draw(*arguments, ax=ax) is ax
    figure.canvas.draw()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    assert len(pyplot.get_fignums()) == 1


def test_what_is_drawn():
    ax = plot.coding_matrix(ec.coding_matrix(3), classes=list("xyz"))
    assert_array_equal(ax.images[0].get_array(), ec.coding_matrix(3))
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list("xyz")
    u, g = plot.binary_losses("quadratic").lines[0].get_data()
    assert_allclose(g, (1 - u) ** 2 / 2)
    m, term = plot.classification_losses(["Logit"]).lines[0].get_data()
    assert_allclose(term, np.log1p(np.exp(-m)))
    assert plot.loss_path([10, 0.1, 1, 5], [0.3, 0.1, 0.1, np.nan]).lines[1].get_xydata().tolist() == [[1, 0.1]]
    ax = plot.margins(list("abab"), [1, -1, 3, -3], classes=list("ba"))
    assert [box.get_path().vertices[:4, 1].mean() for box in ax.patches] == [-2, 2]


@pytest.mark.parametrize(
    ("draw", "arguments"),
    [
        (plot.binary_losses, ["square"]),
        (plot.loss_path, [[1, 2], [1]]),
        (plot.loss_path, [[0], [1]]),
        (plot.margins, [[0, 1], [1]]),
    ],
)
def test_bad_input(draw, arguments):
    with pytest.raises(ValueError, match="must"):
        draw(*arguments)


def test_one_class_with_a_label_that_looks_like_mathematics():
    ax = plot.margins(["$10_to_$20"] * 2, [1, 2])
    ax.figure.canvas.draw()
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["$10_to_$20"]


def test_a_confusion_matrix_shows_its_counts_with_the_truth_down_the_side():
    ax = plot.confusion_matrix([[5, 0, 1], [2, 7, 0], [0, 0, 9]], ["fig", "lime", "$plum$"])
    assert {(*text.get_position(), text.get_text()) for text in ax.texts} == {
        (0, 0, "5"),
        (2, 0, "1"),
        (0, 1, "2"),
        (1, 1, "7"),
        (2, 2, "9"),
    }
    assert (ax.get_ylabel(), ax.get_yticklabels()[2].get_text()) == ("true class", "$plum$")
    assert not plot.confusion_matrix(np.ones((200, 200))).texts
    for arguments, message in [
        (([[1, 2]],), r"\(K, K\)"),
        ((np.eye(2), list("abc")), "must list 2"),
        ((-np.eye(2),), "non-negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.confusion_matrix(*arguments)


def test_the_classes_may_be_passed_by_position():
    ax = plot.coding_matrix(ec.coding_matrix(3), ["ant", "bee", "cat"])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["ant", "bee", "cat"]


@pytest.mark.parametrize(("normalize", "cells"), [("true", [".75", ".25", "1"]), ("predicted", ["1", ".2", ".8"])])
def test_a_confusion_matrix_as_shares(normalize, cells):
    ax = plot.confusion_matrix([[3, 1, 0], [0, 4, 0], [0, 0, 0]], normalize=normalize)
    assert [text.get_text() for text in ax.texts] == cells
    with pytest.raises(ValueError, match="normalize must be one of"):
        plot.confusion_matrix(np.eye(2), normalize="all")
