"""``python -m benchmarks [section ...]``: print the tables of docs/performance.md."""

import argparse
import platform
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_info, threadpool_limits

import ecocloss as ec

from . import (
    bayes,
    coupling,
    decoding,
    kernel_fits,
    kernel_svm,
    linear_fits,
    losses,
    many_classes,
    models,
    out_of_core,
    scale,
    serving,
    small_calls,
)
from .harness import print_table
from .peers import LOSSES

SECTIONS = {
    "peers": decoding.against_peers,
    "input": decoding.other_input,
    "exact": decoding.every_loss,
    "hard": decoding.hard_rows,
    "many": many_classes.decoding,
    "top": many_classes.top_five,
    "zeros": decoding.top_five_with_zeros,
    "million": many_classes.preparing,
    "small": decoding.small_calls,
    "loops": small_calls.batches,
    "labels": losses.labels_and_weights,
    "losses": losses.class_scores,
    "predictions": losses.predicted_labels,
    "batches": losses.batches_through_a_decoder,
    "models": models.scoring,
    "densities": models.kernel_densities,
    "memory": models.memory,
    "serving": serving.one_row,
    "frames": serving.wide_frames,
    "kernel-fits": kernel_fits.against_libsvm,
    "paths": kernel_fits.paths,
    "posterior-fits": kernel_fits.posteriors,
    "linear-svm": linear_fits.svm_grid,
    "logistic": linear_fits.logistic_grid,
    "linear-svm-part": partial(linear_fits.svm_grid, whole=False),
    "logistic-part": partial(linear_fits.logistic_grid, whole=False),
    "large-linear": linear_fits.large,
    "text": linear_fits.text,
    "sparse-dense": linear_fits.sparse_and_dense,
    "lasso": linear_fits.lasso,
    "fit-memory": linear_fits.memory,
    "bayes-fits": bayes.wide_fits,
    "threads": kernel_fits.threads_and_memory,
    "posteriors": coupling.posteriors,
    "one-vs-all": many_classes.one_vs_all_coupling,
    "svm": kernel_svm.scoring,
    "scale": scale.rows_and_threads,
    "large": scale.large_codes,
    "dask": out_of_core.on_a_cluster,
}


def draw_chart(path: str) -> None:
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(decoding.SPEEDUPS))
    for i, (loss, colour) in enumerate(zip(LOSSES, ("#0072B2", "#E69F00", "#009E73"))):
        speedups = [by_loss[i] for by_loss in decoding.SPEEDUPS.values()]
        ax.bar_label(
            ax.barh(places + 0.28 * (i - 1), speedups, 0.28, label=loss, color=colour), fmt="%.1f", padding=2, size=8
        )
    ax.axvline(1, color="black", linewidth=1)
    ax.set_yticks(places, list(decoding.SPEEDUPS))
    ax.invert_yaxis()
    ax.set(xlabel="speed of Decoder.decode over the fastest of three peers", ylabel="code, K x B")
    ax.legend(title="binary loss")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--chart", metavar="PNG", help="draw the section 'peers' into this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}")
    blas = {pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"}
    print(f"ecocloss {ec.kernel_build()}; Python {platform.python_version()}; NumPy {np.__version__}; BLAS {blas}\n")
    with threadpool_limits(1):
        for name in arguments.sections or (name for name in SECTIONS if not name.endswith("-part")):
            if rows := [figure.cells() for figure in SECTIONS[name]()]:
                print_table([name, "result"], rows)
    if arguments.chart and decoding.SPEEDUPS:
        draw_chart(arguments.chart)


if __name__ == "__main__":
    main()
