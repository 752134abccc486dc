# Couple binary probabilities r into class probabilities p, a row in each lane, by minimising
#
#   f(p) = -sum_j w_j (r_j log P_j + (1 - r_j) log N_j - log(P_j + N_j)).
#
# The start is the least-squares solution of P_j = r_j (P_j + N_j), which is exact for consistent r.
# Damped Newton steps follow, in the relative change of each p_k. Adding the positive part of the gradient
# to the diagonal (Coleman and Li's affine scaling) keeps them fast where some p_k go to 0.
# Each lane has its own damping and stops by itself, so a row's result does not depend on its neighbours.

include "one_vs_all.pxi"
include "one_vs_one.pxi"

cdef enum:
    COUPLING_STEPS = 500


cdef inline vec* triangle_row(vec* triangle, Py_ssize_t i) noexcept nogil:
    return triangle + (i * (i + 1) >> 1)


cdef inline vec minus_dot(vec total, const vec* a, const vec* b, Py_ssize_t count) noexcept nogil:
    """total - a . b, in two chains that the CPU can overlap."""
    cdef Py_ssize_t k
    cdef vec other = -a[count - 1] * b[count - 1] if count & 1 else splat(0)
    for k in range(count >> 1):
        total = muladd(-a[2 * k], b[2 * k], total)
        other = muladd(-a[2 * k + 1], b[2 * k + 1], other)
    return total + other


@cython.final
@cython.internal
cdef class Coupler:
    # Column j has its +1 classes from edges[2j] and its -1 classes from edges[2j + 1], each ascending.
    cdef const Py_ssize_t[::1] edges, members
    cdef Py_ssize_t K, B
    cdef Scratch scratch
    cdef vec* r  # by column
    cdef vec* w  # 0 where the learner abstains
    cdef vec* p  # by class
    cdef vec* trial
    cdef vec* step
    cdef vec* gradient
    cdef vec* exposure
    cdef vec* system  # a lower triangle

    def __cinit__(self, edges, members, Py_ssize_t K):
        self.edges = edges
        self.members = members
        self.K = K
        self.B = len(edges) // 2
        self.scratch = Scratch(pieces(2 * self.B + 5 * K + K * (K + 1) // 2, VECTORS))
        self.r = self.scratch.spare.data
        self.w = self.r + self.B
        self.p = self.w + self.B
        self.trial = self.p + K
        self.step = self.p + 2 * K
        self.gradient = self.p + 3 * K
        self.exposure = self.p + 4 * K
        self.system = self.p + 5 * K

    # Cython cannot raise from a function that returns a vector. `differentiate` checks the same indices.
    @cython.boundscheck(False)
    @cython.initializedcheck(False)
    cdef inline vec side_sum(self, const vec* p, Py_ssize_t side) noexcept nogil:
        cdef Py_ssize_t i
        cdef vec total = p[self.members[self.edges[side]]]
        for i in range(self.edges[side] + 1, self.edges[side + 1]):
            total += p[self.members[i]]
        return total

    cdef vec objective(self, const vec* p) noexcept nogil:
        cdef Py_ssize_t j
        cdef vec total = splat(0), plus, minus, whole
        for j in range(self.B):
            plus = self.side_sum(p, 2 * j)
            minus = self.side_sum(p, 2 * j + 1)
            whole = splat(1) / (plus + minus)
            total -= self.w[j] * (self.r[j] * log_of(plus * whole) + (splat(1) - self.r[j]) * log_of(minus * whole))
        return total

    cdef inline void add_column(self, Py_ssize_t j, vec plus, vec minus, vec across) noexcept nogil:
        """Add to `system` for each two classes of column j: both +1, both -1, or one of each."""
        cdef Py_ssize_t a, b, first = self.edges[2 * j], middle = self.edges[2 * j + 1], end = self.edges[2 * j + 2]
        cdef vec* row
        if end - first == 2:
            a = self.members[first]
            b = self.members[middle]
            triangle_row(self.system, a)[a] += plus
            triangle_row(self.system, b)[b] += minus
            triangle_row(self.system, max(a, b))[min(a, b)] += across
            return
        for a in range(first, end):
            row = triangle_row(self.system, self.members[a])
            for b in range(first, middle):
                if self.members[b] > self.members[a]:
                    break
                row[self.members[b]] += plus if a < middle else across
            for b in range(middle, end):
                if self.members[b] > self.members[a]:
                    break
                row[self.members[b]] += across if a < middle else minus

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.K):
            self.gradient[i] = self.exposure[i] = splat(0)
        for i in range(self.K * (self.K + 1) // 2):
            self.system[i] = splat(0)

    cdef mask solve(self) noexcept nogil:
        """Replace `step` by system^-1 step, through L D L'. Gives the lanes that are not positive definite."""
        cdef Py_ssize_t i, j
        cdef mask failed = no_lanes()
        cdef vec pivot
        cdef vec* row
        cdef vec* scaled = self.trial  # row j of L D
        for j in range(self.K):
            row = triangle_row(self.system, j)
            for i in range(j):
                scaled[i] = row[i] * triangle_row(self.system, i)[i]
            pivot = minus_dot(row[j], row, scaled, j)
            failed = either(failed, either(is_nan(pivot), below(pivot, splat(1e-300))))
            row[j] = where(failed, splat(1), pivot)
            pivot = where(failed, splat(0), splat(1) / row[j])
            self.step[j] = minus_dot(self.step[j], row, self.step, j)
            for i in range(j + 1, self.K):
                row = triangle_row(self.system, i)
                row[j] = minus_dot(row[j], row, scaled, j) * pivot
        for j in range(self.K):
            self.step[j] = self.step[j] / triangle_row(self.system, j)[j]
        for j in range(self.K - 1, 0, -1):
            row = triangle_row(self.system, j)
            for i in range(j):
                self.step[i] = muladd(-row[i], self.step[j], self.step[i])
        return failed

    cdef void rescale(self, vec* p) noexcept nogil:
        cdef Py_ssize_t i
        cdef vec total = splat(0)
        for i in range(self.K):
            total += p[i]
        for i in range(self.K):
            p[i] = p[i] / total

    cdef void start(self) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef vec r, rest, floor = splat(1e-12)
        self.clear()
        for j in range(self.B):
            r = where(below(splat(0), self.w[j]), self.r[j], splat(0))
            rest = where(below(splat(0), self.w[j]), splat(1) - r, splat(0))
            self.add_column(j, rest * rest, r * r, -r * rest)
        for i in range(self.K * (self.K + 1) // 2):
            self.system[i] += splat(1)
        for i in range(self.K):
            self.step[i] = splat(1)
            triangle_row(self.system, i)[i] += splat(1e-13)
        cdef mask failed = self.solve()
        for i in range(self.K):  # the further from consistent r is, the further inside the start
            floor = larger(smaller(-self.step[i], splat(1.0 / self.K)), floor)
        for i in range(self.K):
            self.p[i] = where(failed, splat(1), larger(self.step[i], floor))
        self.rescale(self.p)

    cdef void differentiate(self) noexcept nogil:
        """f's derivatives by p."""
        cdef Py_ssize_t i, j, side
        cdef vec plus, minus, whole, exposed
        cdef vec pull[2]
        self.clear()
        for j in range(self.B):
            plus = self.side_sum(self.p, 2 * j)
            minus = self.side_sum(self.p, 2 * j + 1)
            whole = splat(1) / (plus + minus)
            plus = splat(1) / plus
            minus = splat(1) / minus
            exposed = self.w[j] * whole
            pull[0] = self.w[j] * self.r[j] * plus
            pull[1] = self.w[j] * (splat(1) - self.r[j]) * minus
            self.add_column(j, pull[0] * plus - exposed * whole, pull[1] * minus - exposed * whole, -exposed * whole)
            for side in range(2):
                for i in range(self.edges[2 * j + side], self.edges[2 * j + side + 1]):
                    self.gradient[self.members[i]] += exposed - pull[side]
                    self.exposure[self.members[i]] += exposed

    cdef mask propose(self, vec damping) noexcept nogil:
        """Put a step from `p` into `trial`, and give the lanes that have none.

        Heavy damping makes it the classical multiplicative update.
        """
        cdef Py_ssize_t i, j
        cdef vec* row
        self.differentiate()
        for i in range(self.K):
            self.step[i] = -self.gradient[i] * self.p[i]
            row = triangle_row(self.system, i)
            for j in range(i + 1):  # f ignores the scale of p; the 1 pins it
                row[j] = (row[j] + splat(1)) * self.p[i] * self.p[j]
            row[i] += (larger(self.gradient[i], splat(0)) + damping * self.exposure[i]) * self.p[i]
        cdef mask failed = self.solve()
        for i in range(self.K):
            self.trial[i] = larger(splat(1e-100), self.p[i] * larger(splat(0.01), splat(1) + self.step[i]))
        self.rescale(self.trial)
        for i in range(self.K):
            failed = either(failed, is_nan(self.trial[i]))
        return failed

    cdef void minimise(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef vec value, reached, change, damping = splat(1e-12), running = splat(1)
        cdef mask stay, moving
        self.start()
        value = self.objective(self.p)
        for _ in range(COUPLING_STEPS):
            stay = either(self.propose(damping), equal(running, splat(0)))
            reached = self.objective(self.trial)
            stay = either(stay, below(value + splat(1e-15), reached))  # the weights sum to 1, so that is f's rounding
            moving = either(stay, below(splat(1e-14), value - reached))
            for k in range(self.K):  # a tiny p_k that is still growing fast has not arrived
                change = magnitude(self.trial[k] - self.p[k]) * (splat(1) + damping)
                moving = either(moving, either(below(splat(1e-10), change), below(splat(0.01), self.step[k])))
                self.p[k] = where(stay, self.p[k], self.trial[k])
            running = where(moving, running, splat(0))
            if not any_lane(below(splat(0), running)):
                return
            value = where(stay, value, reached)
            damping = where(stay, larger(damping * splat(10), splat(1e-4)), larger(damping / splat(10), splat(1e-12)))
            damping *= running


cdef Py_ssize_t check_sides(const Py_ssize_t[::1] edges, const Py_ssize_t[::1] members, Py_ssize_t K) except -1:
    """Returns the number of columns."""
    cdef Py_ssize_t side, sides = edges.shape[0] - 1
    cdef bint rising = True
    check(sides >= 0 and sides % 2 == 0, "the edges must give each column two sides")
    for side in range(sides):
        rising &= edges[side] < edges[side + 1]
    check(rising and edges[0] == 0 and edges[sides] == members.shape[0], "the edges must rise through the members")
    check(all_within(members, 0, K), "a member is out of range")
    return sides // 2


def couple(
    const Py_ssize_t[::1] edges not None, const Py_ssize_t[::1] members not None, const double[::1] weight not None,
    const double[:, :] probabilities not None, double[:, :] out not None,
):
    """Fill `out` (n, K) from `probabilities` (n, B), in which NaN is a learner that abstains."""
    cdef Py_ssize_t group, lane, j, n = out.shape[0], K = out.shape[1], B = check_sides(edges, members, K)
    check(2 <= K <= B + 1, "there are too few classes, or too few learners for them")
    check(weight.shape[0] == probabilities.shape[1] == B, "there must be a weight and a probability for each learner")
    check(probabilities.shape[0] == n, "out must have a row for each row of probabilities")
    cdef Coupler coupler = Coupler(edges, members, K)
    cdef double r
    with nogil:
        for group in range(pieces(n, LANES)):
            for lane in range(LANES):
                for j in range(coupler.B):
                    r = probabilities[min(group * LANES + lane, n - 1), j]
                    (<double*>coupler.r)[j * LANES + lane] = r if r == r else 0.5
                    (<double*>coupler.w)[j * LANES + lane] = weight[j] if r == r else 0
            coupler.minimise()
            for lane in range(min(<Py_ssize_t>LANES, n - group * LANES)):
                for j in range(coupler.K):
                    out[group * LANES + lane, j] = (<double*>coupler.p)[j * LANES + lane]


def add_products(
    const Py_ssize_t[::1] edges not None, const Py_ssize_t[::1] members not None, const double[::1] values not None,
    const Py_ssize_t[::1] columns not None, double[:, ::1] out not None,
):
    """Add s s' to `out` (K, K) for each of `columns`, where s holds a column's `values` at its `members`."""
    cdef Py_ssize_t i, a, b, first, end
    check(out.shape[0] == out.shape[1], "out must be square")
    check(values.shape[0] == members.shape[0], "there must be a value for each member")
    check(all_within(columns, 0, check_sides(edges, members, out.shape[0])), "a column is out of range")
    with nogil:
        for i in range(columns.shape[0]):
            first = edges[2 * columns[i]]
            end = edges[2 * columns[i] + 2]
            for a in range(first, end):
                for b in range(first, end):
                    out[members[a], members[b]] += values[a] * values[b]
