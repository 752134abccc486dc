"""The tables and the chart. Every ratio is our speed over the peer's."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .decoding import HEADLINE
from .harness import Result
from .peers import LOSSES


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Markdown that also lines up in a terminal."""
    table = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    print("\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in table), end="\n\n", flush=True)


def number(value: float) -> str:
    return f"{value:#.2g}" if value < 0.995 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{number(1e6 * seconds)} \N{MICRO SIGN}s"
    return f"{number(1e3 * seconds)} ms" if seconds < 1 else f"{number(seconds)} s"


def cells(result: Result) -> list[str]:
    ratio = ("over " if result.stopped else "") + number(result.ratio)
    others = [f"{name} {number(taken / result.ours)}" for name, taken in result.peers.items() if name != result.peer]
    return [ratio, result.case.call, result.case.input, result.peer, duration(result.ours), ", ".join(others)]


def print_cases(results: list[Result]) -> None:
    header = ["ratio", "call", "input", "fastest peer", "our time", "ratios to other peers"]
    print_table(header, map(cells, sorted(results, key=_ratio)))


def print_map(results: list[Result]) -> None:
    families: dict[str, list[Result]] = {}
    for result in results:
        families.setdefault(result.case.family, []).append(result)
    rows = []
    for family, members in families.items():
        sizes = [
            _least_and_mean([each.ratio for each in members if each.case.large == large]) for large in (False, True)
        ]
        rows.append([family, str(len(members)), *sizes, number(geometric_mean(map(_ratio, members))), _peers(members)])
    print_table(["calls", "cases", "small: least, mean", "large: least, mean", "mean", "peers"], rows)


def _ratio(result: Result) -> float:
    return result.ratio


def _least_and_mean(ratios: list[float]) -> str:
    return f"{number(min(ratios))}, {number(geometric_mean(ratios))}" if ratios else ""


def _peers(members: list[Result]) -> str:
    """The winners, the commonest first. Where every case races the same few, each with our mean ratio to it alone."""
    names = members[0].peers.keys()
    if len(names) > 1 and all(each.peers.keys() == names for each in members):
        means = {name: geometric_mean(each.peers[name] / each.ours for each in members) for name in names}
        return ", ".join(f"{name} ({number(mean)})" for name, mean in means.items())
    return ", ".join(name for name, _ in Counter(each.peer for each in members).most_common())


def draw_chart(results: list[Result], path: str) -> None:
    from matplotlib.figure import Figure

    ratios = {tuple(each.case.input.split(", ")): each.ratio for each in results if each.case.family == HEADLINE}
    codes = list(dict.fromkeys(code for code, _ in ratios))
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(codes))
    for i, (loss, colour) in enumerate(zip(LOSSES, ("#0072B2", "#E69F00", "#009E73"))):
        widths = [ratios.get((code, loss), np.nan) for code in codes]
        bars = ax.barh(places + 0.28 * (i - 1), widths, 0.28, label=loss, color=colour)
        ax.bar_label(bars, fmt="%.1f", padding=2, size=8)
    ax.axvline(1, color="black", linewidth=1)
    ax.set_yticks(places, codes)
    ax.invert_yaxis()
    ax.margins(x=0.08)  # room for the longest bar's label
    ax.set(xlabel="speed of Decoder.decode over the fastest of three peers", ylabel="code, K x B")
    ax.legend(title="binary loss")
    figure.savefig(path, dpi=110)
