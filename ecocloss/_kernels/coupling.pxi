# Couple binary probabilities r into class probabilities p, one row at a time, by minimising
#
#   f(p) = -sum_j w_j (r_j log P_j + (1 - r_j) log N_j - log(P_j + N_j)).
#
# The start is the least-squares solution of P_j = r_j (P_j + N_j), which is exact for consistent r.
# Damped Newton steps follow, in the relative change of each p_k. Adding the positive part of the gradient
# to the diagonal (Coleman and Li's affine scaling) keeps them fast where some p_k go to 0.

cimport cython
from libc.math cimport fabs, log, sqrt

import numpy as np

cdef enum:
    MAX_STEPS = 500


@cython.final
@cython.internal
cdef class Coupler:
    cdef const Py_ssize_t[::1] edges, members  # column j: +1 classes from edges[2j], -1 from edges[2j + 1]
    cdef const double[::1] weight
    cdef double[::1] r, p, trial, step, gradient, exposure
    cdef double[:, ::1] sides, curvature, factor
    cdef Py_ssize_t K, B

    def __cinit__(self, edges, members, weight, Py_ssize_t K):
        self.edges, self.members, self.weight, self.K, self.B = edges, members, weight, K, len(weight)
        self.r, self.sides = np.empty(self.B), np.empty((self.B, 2))
        self.p, self.trial, self.step, self.gradient, self.exposure = np.empty((5, K))
        self.curvature, self.factor = np.empty((2, K, K))

    cdef double objective(self, const double* p) noexcept nogil:
        """f(p), leaving each P and N in `sides`."""
        cdef Py_ssize_t j, side, i
        cdef double total = 0, share, other
        for j in range(self.B):
            for side in range(2):
                self.sides[j, side] = 0
                for i in range(self.edges[2 * j + side], self.edges[2 * j + side + 1]):
                    self.sides[j, side] += p[self.members[i]]
            if self.r[j] == self.r[j]:
                share = self.sides[j, 0] / (self.sides[j, 0] + self.sides[j, 1])
                other = self.sides[j, 1] / (self.sides[j, 0] + self.sides[j, 1])
                total -= self.weight[j] * (self.r[j] * log(share) + (1 - self.r[j]) * log(other))
        return total

    cdef void add_column(self, Py_ssize_t j, double plus, double minus, double across) noexcept nogil:
        """Add to `curvature` for each two classes of column j: both +1, both -1, or one of each."""
        cdef Py_ssize_t a, b, middle = self.edges[2 * j + 1]
        cdef double* row
        for a in range(self.edges[2 * j], self.edges[2 * j + 2]):
            row = &self.curvature[self.members[a], 0]
            for b in range(self.edges[2 * j], middle):
                row[self.members[b]] += plus if a < middle else across
            for b in range(middle, self.edges[2 * j + 2]):
                row[self.members[b]] += across if a < middle else minus

    cdef bint solve(self) noexcept nogil:
        """Replace `step` by factor^-1 step, by Cholesky. False if `factor` is not positive definite."""
        cdef Py_ssize_t i, j, k
        cdef double total
        for i in range(self.K):
            for j in range(i + 1):
                total = self.factor[i, j]
                for k in range(j):
                    total -= self.factor[i, k] * self.factor[j, k]
                if j == i and not total > 0:
                    return False
                self.factor[i, j] = 1 / sqrt(total) if j == i else total * self.factor[j, j]
            for k in range(i):
                self.step[i] -= self.factor[i, k] * self.step[k]
            self.step[i] *= self.factor[i, i]
        for i in range(self.K - 1, -1, -1):
            for k in range(i + 1, self.K):
                self.step[i] -= self.factor[k, i] * self.step[k]
            self.step[i] *= self.factor[i, i]
        return True

    cdef void start(self) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double r, total = 0
        self.curvature[:, :] = 0
        for j in range(self.B):
            r = self.r[j]
            if r == r:
                self.add_column(j, (1 - r) * (1 - r), r * r, -r * (1 - r))
        for i in range(self.K):
            self.step[i] = 1
            for j in range(i + 1):
                self.factor[i, j] = self.curvature[i, j] + 1 + (1e-13 if i == j else 0)
        self.solve()
        cdef double floor = 1e-12
        for i in range(self.K):  # the further from consistent r is, the further inside the start
            floor = max(floor, min(-self.step[i], 1.0 / self.K))
        for i in range(self.K):
            self.p[i] = self.step[i] if self.step[i] > floor else floor
            total += self.p[i]
        for i in range(self.K):
            self.p[i] /= total

    cdef void differentiate(self) noexcept nogil:
        """f's derivatives by p, at the point where `objective` was last called."""
        cdef Py_ssize_t i, j, side
        cdef double w, whole
        cdef double pull[2]
        self.curvature[:, :] = 0
        self.gradient[:] = 0
        self.exposure[:] = 0
        for j in range(self.B):
            if self.r[j] == self.r[j]:
                w, whole = self.weight[j], 1 / (self.sides[j, 0] + self.sides[j, 1])
                pull[0], pull[1] = self.r[j] / self.sides[j, 0], (1 - self.r[j]) / self.sides[j, 1]
                self.add_column(j, w * (pull[0] / self.sides[j, 0] - whole * whole),
                                w * (pull[1] / self.sides[j, 1] - whole * whole), -w * whole * whole)
                for side in range(2):
                    for i in range(self.edges[2 * j + side], self.edges[2 * j + side + 1]):
                        self.gradient[self.members[i]] += w * (whole - pull[side])
                        self.exposure[self.members[i]] += w * whole

    cdef bint propose(self, double damping) noexcept nogil:
        """Put a step from `p` into `trial`. Heavy damping makes it the classical multiplicative update."""
        cdef Py_ssize_t i, j
        cdef double total = 0
        for i in range(self.K):
            self.step[i] = -self.gradient[i] * self.p[i]
            for j in range(i + 1):  # f ignores the scale of p; the 1 pins it
                self.factor[i, j] = (self.curvature[i, j] + 1) * self.p[i] * self.p[j]
            self.factor[i, i] += (max(self.gradient[i], 0) + damping * self.exposure[i]) * self.p[i]
        if not self.solve():
            return False
        for i in range(self.K):
            self.trial[i] = max(self.p[i] * max(1 + self.step[i], 0.01), 1e-100)
            total += self.trial[i]
        for i in range(self.K):
            self.trial[i] /= total
        return True

    cdef void minimise(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef double value, reached, damping = 1e-12
        cdef bint settled
        self.start()
        value = self.objective(&self.p[0])
        self.differentiate()
        for _ in range(MAX_STEPS):
            reached = self.objective(&self.trial[0]) if self.propose(damping) else value + 1
            if not reached <= value + 1e-15:  # the weights sum to 1, so that is f's rounding error
                damping = max(10 * damping, 1e-4)
                continue
            settled = value - reached < 1e-14
            for k in range(self.K):  # a tiny p_k that is still growing fast has not arrived
                settled &= fabs(self.trial[k] - self.p[k]) * (1 + damping) < 1e-10 and self.step[k] < 0.01
                self.p[k] = self.trial[k]
            if settled:
                return
            value, damping = reached, max(damping / 10, 1e-12)
            self.differentiate()


def couple(edges, members, weight, const double[:, :] probabilities not None, double[:, :] out not None):
    """Fill `out` (n, K) from `probabilities` (n, B), in which NaN is a learner that abstains."""
    cdef Coupler coupler = Coupler(edges, members, weight, out.shape[1])
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(out.shape[0]):
            for j in range(coupler.B):
                coupler.r[j] = probabilities[i, j]
            coupler.minimise()
            for j in range(coupler.K):
                out[i, j] = coupler.p[j]
