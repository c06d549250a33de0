"""Grow a tree whose rows are far away, asking for the histograms of many leaves at a time.

The planner grows the tree afresh from what it knows so far. Where it makes a split whose children
it has not seen, it goes on as if they were worthless, and afterwards orders all such children at
once. A growth that lacks nothing is exactly the best-first tree, since a leaf's best split depends
only on its path. The shards keep a larger tree of every split ordered, whose leaves are `places`.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from headwood._core.memory cimport address, aligned_zeros
from headwood._core.trees.evaluator cimport Request
from headwood._core.trees.frontier cimport Entry, Frontier
from headwood._core.trees.grower cimport Grower, gain_of
from headwood._core.trees.layout cimport Layout
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.rules cimport Rules
from headwood._core.trees.scan cimport Candidate
from headwood._core.trees.split cimport Split

import numpy as np

from .split import SPLIT_DTYPE

PLACES_PER_LEAF = 3  # guesses may fill two, and the tree's own splits the third


@cython.final
cdef class Node:
    cdef Py_ssize_t place
    cdef Node left, right  # once its split is ordered
    cdef object cells  # its sums, between their arrival and its search
    cdef object histogram  # from then until its children's search, if the pool has room
    cdef bint is_searched, goes_left  # the latter: whether its smaller child is the left one
    cdef Candidate best
    cdef double gain


@cython.final
cdef class Planner(Grower):
    """Grows trees from sums whose cell i belongs at `positions[i]` in a histogram of `layout`.

    One order asks for at most `most_ordered` splits.
    """

    cdef const int64_t[::1] positions
    cdef Py_ssize_t most_held, n_held, most_ordered, n_places
    cdef Node root
    cdef list nodes  # of each leaf in the latest growth; None where its parent is not yet ordered
    cdef list unordered  # its splits that the shards lack: node, number, whether children matter
    cdef list awaited  # nodes whose sums are on order
    cdef object error  # raised where the grower cannot pass it on

    def __init__(self, Layout layout, Terms terms, Rules rules, positions, Py_ssize_t pool_bytes,
                 Py_ssize_t most_ordered):
        Grower.__init__(self, layout, terms, rules, 1)
        self.frontier = Frontier(rules.max_leaves, 0, 0)
        self.positions, self.most_ordered = positions, most_ordered
        self.most_held = pool_bytes // max(4 * self.evaluator.histogram_size, 1)

    def begin(self, cells):
        """Start a tree on the current terms, given the sums of all its rows."""
        self.root, self.n_places, self.n_held = Node(), 1, 0
        self.root.cells = cells

    def order(self, double least_gain):
        """Return the splits to apply next and the places to sum then, or None if none is needed.

        The first is sure to be in the tree. The others are guesses, which must gain `least_gain`.
        """
        cdef Node node
        cdef Py_ssize_t number
        self.nodes, self.unordered, self.awaited = [None] * self.rules.max_leaves, [], []
        self.grow_tree()
        if self.error is not None:
            raise self.error
        chosen = [(node, number) for node, number, is_open in self.unordered if is_open]
        if not chosen:
            return None
        room = min(self.most_ordered, 2 * self.rules.max_leaves - self.n_places)
        guesses = [(node, number) for node, number in chosen[1:]
                   if self.splits[number].gain >= least_gain]
        chosen[1:] = guesses[:max(room - 1, 0)]
        splits = self.divide(chosen)
        for node, _ in chosen:
            self.awaited.append(node.left if node.goes_left else node.right)
            if node.histogram is None:
                self.awaited.append(node.right if node.goes_left else node.left)
        return splits, np.array([node.place for node in self.awaited], np.intp)

    def receive(self, sums):
        """Take the sums of the places last ordered, a row for each."""
        cdef Node node
        for node, cells in zip(self.awaited, sums):
            node.cells = cells

    def finish(self):
        """Return the tree's splits, those of them that the shards lack, and each place's leaf."""
        cdef Node node
        cdef Py_ssize_t j
        rest = self.divide([(node, number) for node, number, _ in self.unordered])
        nodes = [self.root]
        for j in range(self.n_splits):
            node = nodes[self.splits[j].leaf]
            nodes[self.splits[j].leaf] = node.left
            nodes.append(node.right)
        owners, below = np.empty(self.n_places, np.uint32), list(enumerate(nodes))
        while below:
            leaf, node = below.pop()
            owners[node.place] = leaf
            if node.left is not None:
                below += [(leaf, node.left), (leaf, node.right)]
        return self.copy_splits(), rest, owners

    cdef object divide(self, list chosen):
        """Give nodes their children, and return their splits in terms of places."""
        splits = np.empty(len(chosen), SPLIT_DTYPE)
        cdef Split* out = <Split*>address(splits)
        cdef Node node
        cdef Py_ssize_t number
        for node, number in chosen:
            node.left, node.right = Node(), Node()
            node.left.place, node.right.place = node.place, self.n_places
            out[0] = self.splits[number]
            out.leaf = node.place
            out, self.n_places = out + 1, self.n_places + 1
        return splits

    cdef void open_root(self) noexcept nogil:
        with gil:
            try:
                self.nodes[0] = self.root
                if self.splittable(0):
                    self.visit(0)
            except BaseException as error:
                self.error = error

    cdef void open_children(self, Entry parent, int32_t small, int32_t large) noexcept nogil:
        with gil:
            try:
                self.descend(parent.leaf, small, large)
            except BaseException as error:
                self.error = error

    cdef descend(self, int32_t leaf, int32_t small, int32_t large):
        cdef Node node = self.nodes[leaf]
        self.nodes[leaf], self.nodes[self.n_splits] = node.left, node.right
        if node.left is None:
            node.goes_left = small == leaf
            self.unordered.append((node, self.n_splits - 1, self.splittable(large)))
        elif self.splittable(large):
            if node.histogram is not None:
                self.search([small, large], [self.unpack(self.nodes[small]), node.histogram])
                node.histogram, self.n_held = None, self.n_held - 1
            self.visit(small)
            self.visit(large)

    cdef visit(self, int32_t leaf):
        cdef Node node = self.nodes[leaf]
        if not node.is_searched:
            self.search([leaf], [self.unpack(node)])
        if node.best.split.feature >= 0:
            self.queue(leaf, &node.best, node.gain, NULL)

    cdef object unpack(self, Node node):
        """Turn the sums that have come for a node into a histogram."""
        cdef const int32_t[::1] cells = node.cells
        histogram, node.cells = aligned_zeros((self.evaluator.histogram_size,), np.int32), None
        cdef int32_t* out = <int32_t*>address(histogram)
        cdef Py_ssize_t i
        for i in range(cells.shape[0]):
            out[self.positions[i]] = cells[i]
        return histogram

    cdef search(self, list leaves, list histograms):
        """Find a leaf's best split, and that of a sibling which is given the parent's histogram."""
        cdef Request[2] requests
        cdef Node node
        cdef int i
        for i in range(len(leaves)):
            self.make_request(&requests[i], leaves[i], <int32_t*>address(histograms[i]))
        self.evaluator.evaluate(NULL, requests, len(leaves))
        for i in range(len(leaves)):
            node = self.nodes[leaves[i]]
            node.is_searched, node.best, node.gain = True, requests[i].best, gain_of(&requests[i])
            if node.best.split.feature >= 0 and self.n_held < self.most_held:
                node.histogram, self.n_held = histograms[i], self.n_held + 1
