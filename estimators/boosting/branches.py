"""A forest's splits as linked nodes, for whatever follows a tree from its root."""

import numpy as np

from ..typing import Floats, Integers
from .forest import Forest


def link_nodes(forest: Forest) -> tuple[Integers, Integers]:
    """Return each tree's root, and each split's left and right child.

    Nodes are numbered through the whole forest: first all the splits, then all the leaves.
    """
    n_splits, n_leaves = len(forest.splits), len(forest.values)
    trees = np.repeat(np.arange(len(forest.n_splits)), forest.n_splits)
    first_leaves = np.cumsum(forest.n_splits + 1) - (forest.n_splits + 1)
    divided = first_leaves[trees] + forest.splits["leaf"]
    # A leaf's number passes down a chain of left children: the splits that divide it, then itself.
    numbers = np.append(divided, np.arange(n_leaves))
    chains = np.argsort(numbers, kind="stable")
    heads = chains[np.searchsorted(numbers[chains], np.arange(n_leaves))]
    successors = np.empty_like(chains)
    successors[chains[:-1]] = chains[1:]
    created = np.arange(n_splits) + trees + 1
    return heads[first_leaves], np.column_stack([successors[:n_splits], heads[created]])


def sum_below(roots: Integers, children: Integers, at_leaves: Floats) -> Floats:
    """Return, for every node, the sum of a quantity over the leaves below it."""
    layers = [roots[roots < len(children)]]
    while len(layers[-1]):
        below = children[layers[-1]]
        layers.append(below[below < len(children)])
    sums = np.concatenate([np.zeros((len(children), *at_leaves.shape[1:])), at_leaves])
    for layer in reversed(layers):
        sums[layer] = sums[children[layer]].sum(axis=1)
    return sums
