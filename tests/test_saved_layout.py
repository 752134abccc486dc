"""An array that lies in memory column by column is saved so, and must be read so."""

import io
import zipfile

import numpy as np
from numpy.testing import assert_array_equal

import ecocloss as ec


def by_columns(content):
    """The saved file, with every matrix written in Fortran's order."""
    rewritten = io.BytesIO()
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(rewritten, "w") as new:
        for name in old.namelist():
            with new.open(name, "w") as entry:
                if name.endswith(".npy"):
                    np.save(entry, np.array(np.load(io.BytesIO(old.read(name))), order="F"))
                else:
                    entry.write(old.read(name))
    assert b"'fortran_order': True" in rewritten.getvalue()
    return io.BytesIO(rewritten.getvalue())


def test_arrays_in_column_order_keep_their_cells(iris):
    X, y = iris
    model = ec.fit_ecoc(X, y)
    saved = io.BytesIO()
    ec.save(model, saved)
    loaded = ec.load(by_columns(saved))
    assert_array_equal(loaded.coding, [[1, 1, 0], [-1, 0, 1], [0, -1, -1]])
    assert_array_equal(loaded.bank.coef, model.bank.coef)
    assert_array_equal(loaded.predict(X), model.predict(X))
