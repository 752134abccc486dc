"""Draw the pictures of plots.md, and that of the lasso in ecoc.md: ``python docs/draw_plots.py [folder]``."""

import doctest
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ecocloss as ec
from ecocloss import plot

X, y = ec.datasets.load_iris()
train, test = ec.holdout(y, 0.5, rng=0)
lambdas = np.geomspace(1e-4, 10, 16)
path = ec.fit_ecoc(X[train], y[train], learner=ec.LinearSVM(lambdas=lambdas), coding="onevsall")

pictures = {
    plot.coding_matrix: [ec.coding_matrix(6)],
    plot.confusion_matrix: [path.select(8).confusion_matrix(X[test], y[test]), path.classes],
    plot.binary_losses: [],
    plot.classification_losses: [],
    plot.loss_path: [lambdas, path.loss(X[test], y[test])],
    plot.margins: [y[test], ec.fit_ecoc(X[train], y[train]).margin(X[test], y[test])],
}
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "images"
for draw, arguments in pictures.items():
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    draw(*arguments, ax=figure.subplots())
    figure.savefig(folder / f"{draw.__name__}.png", dpi=100)

page = Path(__file__).with_name("ecoc.md").read_text(encoding="utf-8")
lasso = {"np": np, "ec": ec}
for example in doctest.DocTestParser().get_examples(page.split("### The lasso")[1].split("###")[0]):
    exec(example.source, lasso)
lasso["ax"].figure.set(size_inches=(5.5, 3.6), layout_engine="constrained")
lasso["ax"].figure.savefig(folder / "lasso_path.png", dpi=100)
