"""A small data set for examples."""

from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

__all__ = ["load_iris"]


def load_iris() -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    """Fisher's iris data (1936), measured and labelled by Edgar Anderson, as MATLAB and scikit-learn ship it.

    Returns
    -------
    X : (150, 4) array
        Sepal length, sepal width, petal length and petal width, in centimetres.
    y : (150,) array
        ``"setosa"``, ``"versicolor"`` or ``"virginica"``.

    Examples
    --------
    >>> X, y = load_iris()
    >>> X.shape, str(y[0])
    ((150, 4), 'setosa')
    """
    lines = files(__name__).joinpath("iris.csv").read_text().splitlines()[1:]
    cells = np.array([line.split(",") for line in lines])
    return cells[:, :4].astype(np.float64), cells[:, 4].copy()
