"""Time every public call beside its fastest peer. A ratio is our speed over the peer's, so above 1 is good."""

import argparse
import platform
import re
import sys
import traceback
import warnings

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import ecocloss as ec

from . import report
from .figures import FIGURES, QUICK_FIGURES
from .harness import Case, Effort, Result, measure
from .problems import REAL
from .subjects import SUBJECTS

FULL = Effort(rounds=15, budget=0.5)
QUICK = Effort(rounds=5, budget=0.12)


def parse() -> argparse.Namespace:
    subjects = f"subjects: {', '.join(SUBJECTS)}; figures, or one of {', '.join(FIGURES)}"
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, epilog=subjects)
    parser.add_argument(
        "only", nargs="*", help="a subject, or a regular expression to find in a case's 'call input (row of the map)'"
    )
    parser.add_argument("--quick", action="store_true", help="every call, on fewer inputs and for fewer rounds")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    parser.add_argument("--chart", metavar="PNG", help="draw decode's 24 cases into this file")
    return parser.parse_args()


def title(case: Case) -> str:
    return f"{case.call} {case.input} ({case.family})"


def chosen_cases(only: list[str], quick: bool) -> list[Case]:
    patterns = [word for word in only if word not in (*SUBJECTS, *FIGURES, "figures")]
    return [
        case
        for subject, cases in SUBJECTS.items()
        for case in cases
        if case.quick or not quick
        if not only or subject in only or any(re.search(pattern, title(case)) for pattern in patterns)
    ]


def chosen_figures(only: list[str], quick: bool) -> list[str]:
    usual = QUICK_FIGURES if quick else FIGURES
    return [name for name in FIGURES if name in only or (name in usual and (not only or "figures" in only))]


def run(cases: list[Case], effort: Effort) -> list[Result]:
    """A case that fails is reported and left out, so that a long run is not lost to it."""
    results = []
    for case in cases:
        try:
            results.append(measure(case, effort))
            print(*report.cells(results[-1]), sep=" | ", file=sys.stderr)
        except Exception:
            print(f"FAILED: {title(case)}\n{traceback.format_exc(-2)}", flush=True)
    return results


def main() -> None:
    arguments = parse()
    cases = chosen_cases(arguments.only, arguments.quick)
    figures = chosen_figures(arguments.only, arguments.quick)
    if not cases and not figures:
        sys.exit("no case matches; see --help and --list")
    if arguments.list:
        print(*map(title, cases), *figures, sep="\n")
        return
    blas = {pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"}
    print(f"ecocloss {ec.kernel_build()}; Python {platform.python_version()}; NumPy {np.__version__}; BLAS {blas}")
    print("" if REAL else "ECOCLOSS_TEST_DATA is not set, so generated rows stand in for the named data sets.\n")
    warnings.simplefilter("ignore")  # of peers that stop at their limit of steps, or whose options are being retired
    with threadpool_limits(1):
        if results := run(cases, QUICK if arguments.quick else FULL):
            report.print_cases(results)
            report.print_map(results)
        if arguments.chart:
            report.draw_chart(results, arguments.chart)
        if rows := [
            [what, f"{report.number(value)} {unit}"] for name in figures for what, value, unit in FIGURES[name]()
        ]:
            report.print_table(["without a peer", "figure"], rows)
    if failed := len(cases) - len(results):
        sys.exit(f"{failed} cases failed")


if __name__ == "__main__":
    main()
