"""What the public calls' shared parameters mean, written once and put into each docstring at import."""

import inspect
import re
from typing import Any

_TERMS = """
X : (n, p) array, sparse matrix or table
    A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array. A model that was
    fitted on a table finds its predictors by name. A model's methods also take Dask collections.
y : (n,) labels, or a column name
    Rows with a missing label are left out. For a model's methods, None is the response that it was fitted on.
y_true : (n,) labels
    Rows with a missing label are left out.
y_score : (n, K) or (L, n, K) array, or a frame
    Class scores, in which larger is likelier. Columns that are named after the classes are matched by name.
scores : (n, B) or (L, n, B) array, or (n,) if B = 1
    The binary learners' scores; NaN abstains. Dask collections are taken too.
coding : (K, B) array of -1, 0 and +1
    A positive score favours a column's +1 classes, and 0 means that the learner never saw the class.
binary_loss : str or callable, optional
    ``"hinge"``, ``"exponential"``, ``"binodeviance"``, ``"logit"``, ``"linear"``, ``"hamming"`` or ``"quadratic"``.
    By default a model's own, or else hinge for decision scores and quadratic for probabilities. A callable gets the
    coding matrix as floats and one row's (B,) scores, and returns K losses.
decoding : {"lossweighted", "lossbased", "allwein"}
    Divide a class's summed loss by its number of learners; by B; or by B, charging 1/2 for each zero entry.
score_type : {"decision", "probability"}, optional
    Decision scores unless the loss is quadratic. It is needed if 16 or more scores all lie in [0, 1].
loss_fun : str or callable
    ``"classiferror"``; ``"classifcost"``, the cost of the best class; ``"mincost"``, the cost of the class of least
    expected cost; or, with m the true class's score, ``"binodeviance"`` log(1 + exp(-2m)), ``"exponential"`` exp(-m),
    ``"hinge"`` max(0, 1 - m), ``"logit"`` log(1 + exp(-m)), ``"quadratic"`` (1 - m)^2 or ``"crossentropy"``
    -log(m) / K. ECOC takes only the first two. A callable ``f(C, S, W, cost)`` gets the rows that count, as (n, K)
    boolean truth, (n, K) scores and (n,) weights that sum to 1, and returns the whole loss.
classes : (K,) labels, optional
    The classes in order. By default the names of the scores' columns or the coding's rows, or else the sorted labels,
    which must then be K. In fitting, a categorical keeps its order, and labels listed here are taken as they are.
sample_weight : (n,) array, optional
    Only the ratios matter, except in a confusion matrix. With a table as X, it may be a column name.
prior : (K,) array, mapping from label, "uniform" or "empirical", optional
    Each class's row weights are scaled to sum to its prior. A fit defaults to the weighted class shares, and a model's
    loss and edge to the model's prior.
cost : (K, K) array, optional
    ``cost[i, j]`` is the cost of predicting j when the truth is i. By default a model's own, or 1 off the diagonal.
top : int
    For ``"classiferror"``: a row is right if its true class is among this many of the best.
k : int
    How many classes to give, from 1 to K.
out : array, optional
    Is filled and returned. It has the result's shape, may be strided or memory-mapped, and must not overlap `scores`.
categorical : column names or numbers, or "all", optional
    Predictors to take as categories, whatever their type and however their values look.
observations_in : {"rows", "columns"}
    With ``"columns"``, a matrix X is (p, n).
rng : seed, Generator or RandomState, optional
    ``np.random.RandomState(s)`` gives the partitions of MATLAB's ``rng(s)``; use 5489 for ``rng default``.
workers : int
    Threads, or -1 for every core. The result does not depend on it.
progress : True or callable, optional
    Shows a tqdm bar, or is called with (done, total).
"""
_HEADING = "Parameters\n----------\n"


def _entries(text: str) -> dict[str, str]:
    """Each parameter's entry, by name. Several names may share one."""
    entries = re.findall(r"(?m)^\S.*(?:\n .*)*", text)
    return {name: entry for entry in entries for name in re.findall(r"\w+", entry.partition("\n")[0].partition(":")[0])}


_SHARED = _entries(_TERMS)


def explain(thing: Any, more: str = "") -> None:
    """Complete the docstring of a function, or of a class and its methods, with the parameters that it leaves out.

    They come from the shared terms, or from `more`: further entries, or another docstring.
    """
    terms = _SHARED | _entries(more.rpartition(_HEADING)[2].partition("\n\n")[0])
    if isinstance(thing, type):
        for name, member in vars(thing).items():
            if not name.startswith("_") and inspect.isfunction(member := getattr(member, "__func__", member)):
                explain(member)
    if not callable(thing) or not thing.__doc__:
        return
    summary, *sections = re.split(r"\n\n(?=\w+\n-{3,}\n)", inspect.cleandoc(thing.__doc__))
    own = _entries(sections.pop(0).removeprefix(_HEADING)) if sections and sections[0].startswith(_HEADING) else {}
    names = inspect.signature(thing).parameters
    entries = dict.fromkeys(entry for name in names if (entry := own.get(name, terms.get(name))))
    if isinstance(thing, type) and not all(name in own or name in terms for name in names):
        return  # it is not for users to construct
    thing.__doc__ = "\n\n".join([summary, *([_HEADING + "\n".join(entries)] if entries else []), *sections]) + "\n"
