"""The formulas as plain loops. Shares no code with the package, and uses no NumPy."""

import math
import statistics

from mpmath import mp, mpf

mp.prec = 120
NAN, INF = math.nan, math.inf


def exp(x):
    return mpf(0) if x < -5000 else mpf(INF) if x > 5000 else mp.exp(x)


def softplus(x):
    return x if x > 5000 else mp.log1p(exp(x))


BINARY_LOSSES = {
    "hinge": lambda u: max(mpf(0), 1 - u) / 2,
    "exponential": lambda u: exp(-u) / 2,
    "binodeviance": lambda u: softplus(-2 * u) / (2 * mp.log(2)),
    "logit": lambda u: softplus(-u) / (2 * mp.log(2)),
    "linear": lambda u: (1 - u) / 2,
    "hamming": lambda u: (1 - mp.sign(u)) / 2,
    "quadratic": lambda u: mp.fsub(1, u, exact=True) ** 2 / 2,
}


def neg_loss(scores, coding, loss, decoding, score_type):
    """For one row: each class's negated loss, and the sum of its terms' sizes."""
    g = BINARY_LOSSES[loss]
    present = {j: mpf(s) for j, s in enumerate(scores) if not math.isnan(s)}
    if score_type == "probability":
        present = {j: mp.fsub(2 * s, 1, exact=True) for j, s in present.items()}
    losses = {j: {1: g(s), -1: g(mp.fneg(s, exact=True))} for j, s in present.items()}
    values, sizes = [], []
    for word in coding:
        terms = [losses[j][word[j]] for j in present if word[j]]
        count = len(terms) if decoding == "lossweighted" else len(present)
        zeros = mpf(len(present) - len(terms)) / 2 if decoding == "allwein" else 0
        values.append(float(-(sum(terms) + zeros) / count) if terms else NAN)
        sizes.append(float((sum(map(abs, terms)) + zeros) / count) if terms else NAN)
    return values, sizes


def argmax(row):
    """The first largest entry that is not NaN, or None."""
    best = None
    for k, value in enumerate(row):
        if not math.isnan(value) and (best is None or value > row[best]):
            best = k
    return best


def weights(y, w, prior):
    if prior is not None:
        totals = {k: math.fsum(wi for yi, wi in zip(y, w) if yi == k) for k in set(y)}
        w = [wi and wi / totals[yi] * prior[yi] for yi, wi in zip(y, w)]
    return [wi / math.fsum(w) for wi in w]


def term(name, k, row, cost):
    m, K = row[k], len(row)
    if name in ("classiferror", "classifcost"):
        return float(argmax(row) != k) if name == "classiferror" else cost[k][argmax(row)]
    if name == "mincost":
        return cost[k][argmax([-math.fsum(row[i] * cost[i][j] for i in range(K)) for j in range(K)])]
    if name == "edge":
        return m - max(row[:k] + row[k + 1 :])
    return {
        "binodeviance": lambda: math.log1p(math.exp(-2 * m)),
        "exponential": lambda: math.exp(-m),
        "hinge": lambda: max(0, 1 - m),
        "logit": lambda: math.log1p(math.exp(-m)),
        "quadratic": lambda: (1 - m) ** 2,
        "crossentropy": lambda: -math.log(m) / K if m else INF,
    }[name]()


def loss(name, y, S, w, prior, cost):
    return math.fsum(wi * term(name, k, row, cost) for k, row, wi in zip(y, S, weights(y, w, prior)) if wi)


def moments(x, w):
    """Weighted mean and standard deviation, by the n - 1 rule."""
    x, w = list(map(mpf, x)), list(map(mpf, w))
    mean = mp.fdot(x, w) / sum(w)
    variance = sum(wi * (xi - mean) ** 2 for xi, wi in zip(x, w)) / (sum(w) - mp.fdot(w, w) / sum(w))
    return float(mean), float(mp.sqrt(variance))


def normal_log_density(x, mean, std):
    return -(((mpf(x) - mean) / std) ** 2) / 2 - mp.log(std * mp.sqrt(2 * mp.pi))


KERNELS = {
    "normal": lambda z: mp.exp(-z * z / 2) / mp.sqrt(2 * mp.pi),
    "box": lambda z: (abs(z) <= mp.sqrt(3)) / (2 * mp.sqrt(3)),
    "triangle": lambda z: max(0, 1 - abs(z) / mp.sqrt(6)) / mp.sqrt(6),
    "epanechnikov": lambda z: max(0, 1 - z * z / 5) * 3 / (4 * mp.sqrt(5)),
}


def support_map(x, support):
    """The point on the real line, and the Jacobian."""
    x = mpf(x)
    if support == "unbounded":
        return x, 1
    if support == "positive":
        return mp.log(x), 1 / x
    low, high = support
    return mp.log((x - low) / (high - x)), (high - low) / ((x - low) * (high - x))


def bandwidth(sample, support):
    t = [float(support_map(x, support)[0]) for x in sample]
    spread = statistics.median(abs(x - statistics.median(t)) for x in t) / 0.6745 or max(t) - min(t)
    return spread * (4 / (3 * len(t))) ** 0.2 if spread else 1


def kernel_log_density(x, sample, w, h, kernel, support):
    t, jacobian = support_map(x, support)
    total = sum(wi * KERNELS[kernel]((t - support_map(s, support)[0]) / h) for s, wi in zip(sample, w))
    return mp.log(total / sum(w) / h * jacobian)


def posterior(logs, prior):
    """From each class's log density: the posteriors, and the log density of the row."""
    joint = [log + mp.log(p) for log, p in zip(logs, prior)]
    if max(joint) == -INF:
        return list(prior), -INF
    scaled = [exp(value - max(joint)) for value in joint]
    return [float(value / sum(scaled)) for value in scaled], float(max(joint) + mp.log(sum(scaled)))
