"""Exact path-dependent Shapley values of one tree, by quadrature, for a vector of rows at once.

A player is whatever splits read. Let a path's splits on player j pass the share r_j of the
training rows, and let s_j be 1 if they pass the row to explain and 0 if not. When each player is
known with probability t, the row reaches the end of the path with probability

    reach(t) = product of f_j(t),  where f_j(t) = t * s_j + (1 - t) * r_j.

A leaf of value v gives player j the integral over t in (0, 1) of v * reach * (s_j - r_j) / f_j
(Owen's multilinear extension). With d players on the path that is a polynomial of degree d - 1,
which Gauss-Legendre quadrature integrates exactly from ceil(d / 2) points.

One pass down a tree multiplies `reach` out, and one pass up sums v * reach below each branch and
credits the branch's player. Where a player recurs, a branch replaces the factor and the credit of
the earlier one. Every factor is positive, so depth costs no accuracy. Lanes never mix, so results
depend on neither the instruction set nor the threads.
"""

from libc.stdint cimport int32_t, uint8_t

from headwood._core.simd cimport LANES, Bytes, Doubles, bytes_as_ints, doubles_of, pick_doubles
from headwood._core.trees.split cimport Split
from headwood._core.trees.step cimport Step, going_right

cdef enum:
    ROWS = LANES // 2  # in a vector

# Split j of a tree has the branches 2 + 2j (left) and 3 + 2j. Branch 0 stands for the root.
cdef struct Fork:
    double[2] shares  # of the split's training rows that take each branch
    int32_t leaf  # that the split divides
    int32_t player
    int32_t earlier  # the nearest branch above that has the same player, or 0

cdef struct Points:  # a vector of them
    Doubles t
    Doubles weight

cdef struct Tree:
    const Fork* forks
    const Points* points
    Py_ssize_t n_splits
    Py_ssize_t n_points
    Py_ssize_t n_blocks  # vectors of points

# Tables by branch and point. A row is live on a branch if its s_j is still 1 there.
cdef struct Factors:
    Doubles* live  # what multiplies `reach` if the row stays live
    Doubles* lost  # and if it ceases to be
    Doubles* live_credits
    Doubles* lost_credits  # kept for left branches only, as right ones have the same
    Doubles* inverses  # 1 / f_j of a live row

cdef struct Scratch:  # of one thread
    uint8_t* tile
    Bytes* bins  # [vector][feature], with a row's bin in all eight bytes of its lane
    Doubles* credits  # [vector][output of a tree][player]
    Doubles* reach  # [leaf][point]
    Doubles* sums  # [leaf][point]
    Bytes* live  # [branch], as masks
    double* passed  # [branch]: r_j
    Factors factors


cdef inline void fill_factors(Tree tree, double* passed, Factors factors) noexcept nogil:
    """Work out what does not depend on the rows. It would be too large to keep for all trees."""
    cdef Py_ssize_t j, block, branch, earlier, at
    cdef Doubles t, rest, undo, credit, unknown, one = doubles_of(1)
    for block in range(tree.n_blocks):
        t = tree.points[block].t
        rest, factors.inverses[block] = one - t, one
        for j in range(tree.n_splits):
            earlier = tree.forks[j].earlier
            undo = factors.inverses[earlier * tree.n_blocks + block]
            credit = tree.points[block].weight * undo
            factors.lost_credits[(2 + 2 * j) * tree.n_blocks + block] = -credit / rest
            for branch in range(2 + 2 * j, 4 + 2 * j):
                passed[branch] = passed[earlier] * tree.forks[j].shares[branch & 1]
                at, unknown = branch * tree.n_blocks + block, rest * doubles_of(passed[branch])
                factors.inverses[at] = one / (t + unknown)
                factors.live[at], factors.lost[at] = (t + unknown) * undo, unknown * undo
                factors.live_credits[at] = (
                    credit * doubles_of(passed[earlier] - passed[branch]) * factors.inverses[at]
                )


cdef inline void mark_live(Tree tree, const Step* steps, const Split* splits, const Bytes* bins,
                           Bytes* live) noexcept nogil:
    cdef Py_ssize_t j
    cdef Bytes right, before
    for j in range(tree.n_splits):
        right = going_right(bins[steps[j].feature], steps[j], splits[j].also_right)
        before = live[tree.forks[j].earlier]
        live[2 + 2 * j], live[3 + 2 * j] = before & ~right, before & right


cdef inline void pass_down(Tree tree, Scratch scratch) noexcept nogil:
    """Find `reach` at every leaf. On a player that is already lost, f_j shrinks by the share."""
    cdef Py_ssize_t j, q, at, n_points = tree.n_points, pitch = tree.n_blocks * ROWS
    cdef const double* live = <double*>scratch.factors.live
    cdef const double* lost = <double*>scratch.factors.lost
    cdef Doubles* left
    cdef Doubles* right
    cdef Doubles to_left, to_right
    cdef Bytes before, goes_left, goes_right
    cdef Fork fork
    for q in range(n_points):
        scratch.reach[q] = doubles_of(1)
    for j in range(tree.n_splits):
        fork, at = tree.forks[j], (2 + 2 * j) * pitch
        before = scratch.live[fork.earlier]
        goes_left, goes_right = scratch.live[2 + 2 * j], scratch.live[3 + 2 * j]
        left, right = scratch.reach + fork.leaf * n_points, scratch.reach + (j + 1) * n_points
        for q in range(n_points):
            to_left = choose(goes_left, live[at + q], lost[at + q])
            to_right = choose(goes_right, live[at + pitch + q], lost[at + pitch + q])
            if fork.earlier:
                to_left = pick(before, to_left, doubles_of(fork.shares[0]))
                to_right = pick(before, to_right, doubles_of(fork.shares[1]))
            left[q], right[q] = left[q] * to_left, left[q] * to_right


cdef inline void weigh_leaves(Tree tree, const double* values, Py_ssize_t width,
                              Scratch scratch) noexcept nogil:
    cdef Py_ssize_t leaf, cell
    cdef Doubles value
    for leaf in range(tree.n_splits + 1):
        value = doubles_of(values[leaf * width])
        for cell in range(leaf * tree.n_points, (leaf + 1) * tree.n_points):
            scratch.sums[cell] = scratch.reach[cell] * value


cdef inline void pass_up(Tree tree, Scratch scratch, Doubles* credits) noexcept nogil:
    """Undo the splits, last first, merging their sums. A player that was lost earns no more."""
    cdef Py_ssize_t j, q, at, n_points = tree.n_points, pitch = tree.n_blocks * ROWS
    cdef const double* live = <double*>scratch.factors.live_credits
    cdef const double* lost = <double*>scratch.factors.lost_credits
    cdef Doubles* left
    cdef Doubles* right
    cdef Doubles credit
    cdef Bytes goes_right
    for j in reversed(range(tree.n_splits)):
        at, goes_right = (2 + 2 * j) * pitch, scratch.live[3 + 2 * j]
        left = scratch.sums + tree.forks[j].leaf * n_points
        right = scratch.sums + (j + 1) * n_points
        credit = doubles_of(0)
        for q in range(n_points):
            credit += (left[q] * choose(goes_right, lost[at + q], live[at + q])
                       + right[q] * choose(goes_right, live[at + pitch + q], lost[at + q]))
            left[q] += right[q]
        credits[tree.forks[j].player] += pick(scratch.live[tree.forks[j].earlier], credit,
                                              doubles_of(0))


cdef inline Doubles pick(Bytes mask, Doubles if_set, Doubles if_clear) noexcept nogil:
    return pick_doubles(bytes_as_ints(mask), if_set, if_clear)


cdef inline Doubles choose(Bytes mask, double if_set, double if_clear) noexcept nogil:
    return pick(mask, doubles_of(if_set), doubles_of(if_clear))
