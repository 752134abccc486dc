# Couple the probabilities of a code whose learners each set one class against another, a row in each lane.
#
# The objective of coupling.pxi is then Bradley and Terry's, which is convex in log p. With `won` for w r, `lost` for
# w (1 - r), and q = p_i / (p_i + p_j), a pair pulls log p_i up by won (1 - q) - lost q, and log p_j down by as much.
# Its curvature is w q (1 - q), so the Hessian is the Laplacian of a graph on the classes.
#
# Newton's method starts from each class's wins over its losses, and takes no line search, which would need logarithms.
# Its whole steps nearly always arrive, but can go round in a circle. So later steps are shortened until no log-odds
# moves by more than 1. The curvature then changes by a factor of e at most, and so the objective must fall.

cdef enum:
    WHOLE_STEPS = 30  # most rows take 5 to 10, and a class that sinks towards 0 takes one for each halving
    PAIR_STEPS = 300  # enough to climb from the least p; a row that still moves is where f is flat to rounding

# A pair's curvature is at least this part of its weight. Without it, the rounding of the pulls among unlikely classes
# would fling them about.
cdef double FLATTEST = 1e-13

# Two classes below this stop pulling on each other, and move as one. Without it, a ladder of certain wins would stretch
# beyond the range of a double.
cdef double VANISHING = 1e-30


cdef inline vec* pairs_of(vec* triangle, Py_ssize_t i) noexcept nogil:
    """Class i's pairs with the classes before it."""
    return triangle + (i * (i - 1) >> 1)


cdef inline vec growth(vec step) noexcept nogil:
    """exp(step) to second order, but linear far out, where a step is near the ratio that is needed and not its log."""
    cdef vec size = magnitude(step)
    cdef vec ratio = splat(1) + size + size * size / (splat(2) + size)
    return where(below(step, splat(0)), splat(1) / ratio, ratio)


@cython.final
@cython.internal
cdef class PairCoupler:
    cdef Py_ssize_t K, pairs
    cdef Scratch scratch
    cdef vec* won  # by pair, for its later class
    cdef vec* lost
    cdef vec* curvature
    cdef vec* p  # by class
    cdef vec* step
    cdef vec* inverse  # of the pivots

    def __cinit__(self, Py_ssize_t K):
        self.K = K
        self.pairs = K * (K - 1) // 2
        self.scratch = Scratch(pieces(3 * self.pairs + 3 * K, VECTORS))
        self.won = self.scratch.spare.data
        self.lost = self.won + self.pairs
        self.curvature = self.lost + self.pairs
        self.p = self.curvature + self.pairs
        self.step = self.p + K
        self.inverse = self.step + K

    cdef void read(self, const Py_ssize_t* sides, const double* weight, Tiles r, Py_ssize_t v) noexcept nogil:
        """Take vector v of the learners' probabilities. `sides` has each learner's +1 class, and then its -1 class."""
        cdef Py_ssize_t j, plus, minus, pair
        cdef vec own, w, other
        for pair in range(2 * self.pairs):
            self.won[pair] = splat(0)  # and `lost`, which follows it
        for j in range(r.count):
            plus = sides[2 * j]
            minus = sides[2 * j + 1]
            pair = pairs_of(self.won, max(plus, minus)) - self.won + min(plus, minus)
            own = at(r, j)[v]
            w = where(is_nan(own), splat(0), splat(weight[j]))
            own = larger(own, splat(0))
            other = splat(1) - own
            self.won[pair] += w * (own if plus > minus else other)
            self.lost[pair] += w * (other if plus > minus else own)

    cdef void rescale(self, vec* p) noexcept nogil:
        cdef Py_ssize_t i
        cdef vec total = splat(0)
        for i in range(self.K):
            total += p[i]
        total = splat(1) / total
        for i in range(self.K):
            p[i] = larger(splat(1e-100), p[i] * total)

    cdef void start(self) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef vec* wins = self.p
        cdef vec* losses = self.step
        cdef vec won, lost, trace
        for i in range(self.K):
            wins[i] = losses[i] = splat(0)
            for j in range(i):
                won = pairs_of(self.won, i)[j]
                lost = pairs_of(self.lost, i)[j]
                wins[i] += won
                losses[i] += lost
                wins[j] += lost
                losses[j] += won
        for i in range(self.K):
            trace = splat(1e-20) * (wins[i] + losses[i])  # for a class that never wins, or never loses
            self.p[i] = (wins[i] + trace) / (losses[i] + trace)
        self.rescale(self.p)

    cdef vec evenness(self) noexcept nogil:
        """The lightest pair's weight over the heaviest's, which is 0 if a pair has no learner."""
        cdef Py_ssize_t pair
        cdef vec lightest = splat(1e300), heaviest = splat(0)
        for pair in range(self.pairs):
            lightest = smaller(lightest, self.won[pair] + self.lost[pair])
            heaviest = larger(heaviest, self.won[pair] + self.lost[pair])
        return lightest / heaviest

    cdef void differentiate(self) noexcept nogil:
        """Put each class's pull in `step`, and fill `curvature`."""
        cdef Py_ssize_t i, j
        cdef vec* p = self.p
        cdef vec* step = self.step
        cdef vec* won = self.won
        cdef vec* lost = self.lost
        cdef vec* curvature = self.curvature
        cdef vec whole, q, rest, pull, total, flattest = splat(FLATTEST), vanishing = splat(VANISHING)
        for i in range(self.K):
            total = splat(0)
            for j in range(i):
                whole = splat(1) / (p[i] + vanishing + p[j])
                q = p[i] * whole
                rest = p[j] * whole
                pull = muladd(won[j], rest, -lost[j] * q)
                total += pull
                step[j] -= pull
                curvature[j] = (won[j] + lost[j]) * muladd(q, rest, muladd(vanishing, whole, flattest))
            step[i] = total
            won += i
            lost += i
            curvature += i

    cdef void solve(self) noexcept nogil:
        """Turn the pulls into Newton's step, with class 0 held still. It is NaN if the graph is not connected.

        A Laplacian's pivot is the sum of its row's other entries, so nothing cancels however unequal they are
        (Grassmann, Taksar and Heyman 1985).
        """
        cdef Py_ssize_t i, j, k
        cdef vec* step = self.step
        cdef vec* last
        cdef vec* row
        cdef vec total, share
        for k in range(self.K - 1, 0, -1):
            last = pairs_of(self.curvature, k)
            total = splat(0)
            for i in range(k):
                total += last[i]
            self.inverse[k] = total = splat(1) / total
            row = self.curvature
            for i in range(k):
                share = last[i] * total
                step[i] = muladd(share, step[k], step[i])
                for j in range(i):
                    row[j] = muladd(share, last[j], row[j])
                row += i
        step[0] = splat(0)
        for k in range(1, self.K):
            last = pairs_of(self.curvature, k)
            total = step[k]
            for j in range(1, k):
                total = muladd(last[j], step[j], total)
            step[k] = total * self.inverse[k]

    cdef vec spread(self) noexcept nogil:
        """The most that the step changes the log-odds of any two classes."""
        cdef Py_ssize_t k
        cdef vec least = splat(0), most = splat(0)
        for k in range(self.K):
            least = smaller(least, self.step[k])
            most = larger(most, self.step[k])
        return most - least

    cdef mask advance(self, vec length, vec negligible) noexcept nogil:
        """Take this `length` of the step, and give the lanes where the whole of it is not yet small.

        It leaves an error of about its square in log p_k. That counts for less as p_k falls below `negligible`.
        """
        cdef Py_ssize_t k
        cdef vec* moved = self.inverse
        cdef vec step, size, mean = splat(0)
        cdef mask large = no_lanes()
        for k in range(self.K):
            mean = muladd(self.p[k], self.step[k], mean)
        for k in range(self.K):
            step = self.step[k] - mean
            size = self.p[k] + splat(FLATTEST)
            large = either(large, below(splat(1e-12) * (size + negligible), size * step * step))
            moved[k] = self.p[k] * growth(length * step)
        self.rescale(moved)
        for k in range(self.K):
            self.p[k] = where(equal(length, splat(0)), self.p[k], moved[k])
        return large

    cdef void minimise(self) noexcept nogil:
        """Fill `p`. Each lane stops by itself, so a row's result does not depend on its neighbours."""
        cdef Py_ssize_t taken
        cdef vec length, running = splat(1)
        # Where pairs are light or absent, an unlikely class may be all that links two likely ones, so its error counts
        # for more. Below 1e-4, the rounding of r itself would be the larger error.
        cdef vec negligible = larger(self.evenness(), splat(1e-4))
        self.start()
        for taken in range(PAIR_STEPS):
            self.differentiate()
            self.solve()
            length = running if taken < WHOLE_STEPS else running / larger(self.spread(), splat(1))
            running = where(self.advance(length, negligible), running, splat(0))
            if not any_lane(below(splat(0), running)):
                return


def couple_one_vs_one(const Py_ssize_t[::1] sides not None, const double[::1] weight not None, probabilities, out):
    """Fill `out` (n, K) from `probabilities` (n, B), in which NaN abstains.

    `sides` (2 B,) has each learner's +1 class, and then its -1 class. A row is NaN if it leaves a class unlinked.
    """
    check(probabilities is not None and out is not None, "the probabilities and out must be arrays")
    cdef Matrix source = view(probabilities)
    cdef Py_ssize_t tile, row, v, j, k, K = view(out).columns, B = source.columns
    cdef Matrix target = view_to_fill(out, source.rows, K)
    check(B > 0 and weight.shape[0] == B, "there must be a weight for each of at least one learner")
    check(sides.shape[0] == 2 * B and all_within(sides, 0, K), "each learner must have two classes, in range")
    for j in range(B):
        check(sides[2 * j] != sides[2 * j + 1], "a learner's two classes must differ")
    check(K <= B + 1, "there are too few learners for the classes")
    cdef PairCoupler coupler = PairCoupler(K)
    cdef Scratch scratch = Scratch(B + K)
    cdef Tiles r = scratch.take(B), p = scratch.take(K)
    fill(p, 0)
    with nogil:
        for tile in range(pieces(source.rows, TILE)):
            row = tile * TILE
            gather(&source, row, 0, r)
            for v in range(pieces(min(<Py_ssize_t>TILE, source.rows - row), LANES)):
                coupler.read(&sides[0], &weight[0], r, v)
                coupler.minimise()
                for k in range(K):
                    at(p, k)[v] = coupler.p[k]
            scatter(&target, row, p)
