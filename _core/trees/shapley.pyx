"""Explain a forest's raw scores, a tile of rows at a time. `owen.pxd` has the method."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from headwood._core.memory cimport Memory, address
from headwood._core.simd cimport Bytes, Doubles, bytes_of
from headwood._core.threads cimport run_tasks
from headwood._core.trees.features cimport Features
from headwood._core.trees.owen cimport (
    ROWS,
    Factors,
    Fork,
    Points,
    Scratch,
    Tree,
    fill_factors,
    mark_live,
    pass_down,
    pass_up,
    weigh_leaves,
)
from headwood._core.trees.predictor cimport Predictor

import numpy as np
from numpy.polynomial.legendre import leggauss

cdef enum:
    MOST_VECTORS = 32  # in a tile, which shares the cost of each tree's factors
    TILE_BYTES = 2 << 20  # of bins and credits, beyond which a tile has fewer vectors

cdef struct Job:
    void* explainer
    void* features
    double* terms
    Py_ssize_t n_terms  # per row and output
    Py_ssize_t n_vectors  # per tile
    Scratch* scratch


@cython.final
cdef class Explainer:
    """Explains a predictor whose splits send `shares` of their rows each way and read `players`.

    Player p's value goes in halves to the two `columns[p]`, which may be the same.
    """

    cdef Memory memory
    cdef Predictor predictor
    cdef Tree* trees
    cdef const int64_t* columns
    cdef Py_ssize_t n_players, most_leaves
    cdef Py_ssize_t most_cells, most_blocks  # leaves times points, and times vectors of points

    def __init__(self, Predictor predictor, const double[:, ::1] shares,
                 const int64_t[::1] players, columns):
        cdef Py_ssize_t j, number
        cdef const int64_t* starts = predictor.trees.starts
        cdef Tree* tree
        self.memory, self.predictor, self.n_players = Memory(), predictor, len(columns)
        self.columns = <int64_t*>self.memory.hold(columns, np.int64)
        self.trees = <Tree*>self.memory.zeros(predictor.trees.n_trees * sizeof(Tree))
        self.most_leaves = predictor.trees.most_splits + 1
        cdef Fork* forks = <Fork*>self.memory.zeros(players.shape[0] * sizeof(Fork))
        for j in range(players.shape[0]):
            forks[j].shares[0], forks[j].shares[1] = shares[j, 0], shares[j, 1]
            forks[j].leaf, forks[j].player = predictor.trees.splits[j].leaf, players[j]
        cdef int32_t[:, ::1] work = np.empty((3, self.most_leaves), np.int32)
        rules = {}
        for number in range(predictor.trees.n_trees):
            tree = &self.trees[number]
            tree.forks, tree.n_splits = forks + starts[number], starts[number + 1] - starts[number]
            tree.n_points = (link(forks + starts[number], tree.n_splits, work) + 1) // 2
            tree.n_blocks = (tree.n_points + ROWS - 1) // ROWS
            if tree.n_points not in rules:
                rules[tree.n_points] = <size_t>self.memory.hold(quadrature(tree.n_points), float)
            tree.points = <Points*><size_t>rules[tree.n_points]
            self.most_cells = max(self.most_cells, (tree.n_splits + 1) * tree.n_points)
            self.most_blocks = max(self.most_blocks, (tree.n_splits + 1) * tree.n_blocks)

    def add_terms(self, Features features, terms, int n_threads):
        """Add the Shapley values to `terms`, C-ordered float64 by row, output and column."""
        cdef Py_ssize_t thread, width = self.predictor.width
        cdef Py_ssize_t n_groups = self.predictor.n_outputs // width
        cdef Py_ssize_t n_vectors = (features.n_rows + ROWS - 1) // ROWS
        cdef Py_ssize_t size = (self.predictor.n_features + width * self.n_players) * sizeof(Bytes)
        if not n_vectors or not size:
            return
        cdef Job job = Job(<void*>self, <void*>features, <double*>address(terms), terms.shape[2],
                           0, NULL)
        job.n_vectors = max(1, min(MOST_VECTORS, TILE_BYTES // size, n_vectors // n_threads))
        cdef Py_ssize_t n_tasks = ((n_vectors - 1) // job.n_vectors + 1) * n_groups
        cdef Memory memory = Memory()  # each call has its own, so threads may share a model
        n_threads = min(n_threads, n_tasks)
        job.scratch = <Scratch*>memory.zeros(n_threads * sizeof(Scratch))
        for thread in range(n_threads):
            job.scratch[thread] = self.make_scratch(memory, job.n_vectors)
        with nogil:
            run_tasks(explain_task, &job, n_tasks, n_threads)

    cdef Scratch make_scratch(self, Memory memory, Py_ssize_t n_vectors) except *:
        cdef Py_ssize_t n_bins = n_vectors * self.predictor.n_features
        cdef Py_ssize_t n_credits = n_vectors * self.predictor.width * self.n_players
        cdef Py_ssize_t n_branches = 2 * self.most_leaves, n_factors = 2 * self.most_blocks
        cdef Scratch scratch
        scratch.bins = <Bytes*>memory.zeros(
            (n_bins + n_branches + n_credits + 2 * self.most_cells + 5 * n_factors) * sizeof(Bytes)
            + n_branches * sizeof(double) + n_bins * ROWS
        )
        scratch.live = scratch.bins + n_bins
        scratch.credits = <Doubles*>(scratch.live + n_branches)
        scratch.reach = scratch.credits + n_credits
        scratch.sums = scratch.reach + self.most_cells
        cdef Doubles* tables = scratch.sums + self.most_cells
        scratch.factors = Factors(tables, tables + n_factors, tables + 2 * n_factors,
                                  tables + 3 * n_factors, tables + 4 * n_factors)
        scratch.passed = <double*>(tables + 5 * n_factors)
        scratch.tile = <uint8_t*>(scratch.passed + n_branches)
        scratch.live[0], scratch.passed[0] = bytes_of(-1), 1
        return scratch

    cdef void explain_tile(self, Job job, Py_ssize_t task, Scratch scratch) noexcept nogil:
        """Explain a tile of rows in one group of outputs: those that share their trees."""
        cdef Py_ssize_t width = self.predictor.width, n_outputs = self.predictor.n_outputs
        cdef Py_ssize_t n_groups = n_outputs // width, pitch = job.n_vectors * ROWS
        cdef Py_ssize_t first = task // n_groups * pitch, group = task % n_groups
        cdef Py_ssize_t count = min(pitch, (<Features>job.features).n_rows - first)
        cdef Py_ssize_t round, n_vectors = (count - 1) // ROWS + 1
        self.predictor.bin_rows(<Features>job.features, first, count, scratch.tile, pitch)
        spread_bins(scratch.tile, pitch, count, self.predictor.n_features, scratch.bins)
        memset(scratch.credits, 0, n_vectors * width * self.n_players * sizeof(Doubles))
        for round in range(self.predictor.trees.n_trees // n_groups):
            self.explain_tree(round * n_groups + group, n_vectors, scratch)
        self.pay_out(scratch.credits, count, job.n_terms,
                     job.terms + (first * n_outputs + group) * job.n_terms)

    cdef void explain_tree(self, Py_ssize_t number, Py_ssize_t n_vectors,
                           Scratch scratch) noexcept nogil:
        cdef Tree tree = self.trees[number]
        cdef Py_ssize_t vector, output, width = self.predictor.width
        cdef Py_ssize_t start = self.predictor.trees.starts[number]
        cdef const double* values = self.predictor.values + (start + number) * width
        fill_factors(tree, scratch.passed, scratch.factors)
        for vector in range(n_vectors):
            mark_live(tree, self.predictor.trees.steps + start, self.predictor.trees.splits + start,
                      scratch.bins + vector * self.predictor.n_features, scratch.live)
            pass_down(tree, scratch)
            for output in range(width):
                weigh_leaves(tree, values + output, width, scratch)
                pass_up(tree, scratch, scratch.credits + (vector * width + output) * self.n_players)

    cdef void pay_out(self, const Doubles* credits, Py_ssize_t count, Py_ssize_t n_terms,
                      double* terms) noexcept nogil:
        cdef Py_ssize_t i, output, player, width = self.predictor.width
        cdef const Doubles* own
        cdef double* row
        cdef double half
        for i in range(count):
            for output in range(width):
                own = credits + (i // ROWS * width + output) * self.n_players
                row = terms + (i * self.predictor.n_outputs + output) * n_terms
                for player in range(self.n_players):
                    half = (<const double*>&own[player])[i % ROWS] / 2
                    row[self.columns[2 * player]] += half
                    row[self.columns[2 * player + 1]] += half


cdef void explain_task(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    (<Explainer>job.explainer).explain_tile(job, task, job.scratch[thread])


cdef quadrature(Py_ssize_t n_points):
    """Return the Gauss-Legendre points on (0, 1) and their weights, padded to whole `Points`."""
    points, weights = leggauss(max(n_points, 1))
    padded = np.pad([points + 1, weights], [(0, 0), (0, -len(points) % <object>ROWS)]) / 2
    return padded.reshape(2, -1, ROWS).swapaxes(0, 1)


cdef Py_ssize_t link(Fork* forks, Py_ssize_t n_splits, int32_t[:, ::1] work) noexcept:
    """Set each fork's `earlier`, and return the most distinct players on any path."""
    cdef int32_t* leaf_branches = &work[0, 0]
    cdef int32_t* split_branches = &work[1, 0]  # that leads to each split
    cdef int32_t* n_players = &work[2, 0]  # on the path to each leaf
    cdef Py_ssize_t j, leaf, branch, most = 0
    leaf_branches[0] = n_players[0] = 0
    for j in range(n_splits):
        leaf = forks[j].leaf
        branch = split_branches[j] = leaf_branches[leaf]
        while branch and forks[branch // 2 - 1].player != forks[j].player:
            branch = split_branches[branch // 2 - 1]
        forks[j].earlier = branch
        leaf_branches[leaf], leaf_branches[j + 1] = 2 + 2 * j, 3 + 2 * j
        n_players[leaf] += branch == 0
        n_players[j + 1] = n_players[leaf]
        most = max(most, n_players[leaf])
    return most


cdef void spread_bins(const uint8_t* tile, Py_ssize_t pitch, Py_ssize_t count,
                      Py_ssize_t n_features, Bytes* bins) noexcept nogil:
    """Repeat each bin over a lane, so that comparing bytes yields a mask for doubles."""
    cdef Py_ssize_t i, j
    for i in range(count):
        for j in range(n_features):
            (<uint64_t*>&bins[i // ROWS * n_features + j])[i % ROWS] = (
                tile[j * pitch + i] * <uint64_t>0x0101010101010101
            )
