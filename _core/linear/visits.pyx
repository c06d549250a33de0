"""Which rows an epoch of the ascent visits, in what order, and in which of its parts.

The rows are dealt afresh for each epoch, since parts that kept their rows would converge slower.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t

from headwood._core.linear.steps cimport BATCH
from headwood._core.memory cimport aligned_zeros
from headwood._core.random cimport hash64, shuffle
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    RUN = 8  # neighbouring rows whose dual variables share a cache line
    BLOCK = 64  # neighbouring rows that go to one part, since their rests share a cache line


@cython.final
cdef class Visits:
    """Neighbouring rows stay together only if that is allowed: in a part, and then also in time."""

    def __init__(self, n_rows, n_parts, seed, bint in_blocks, bint in_runs):
        if n_rows > 2**32 - BLOCK:
            raise ValueError(f"X has {n_rows} rows; the limit is {2**32 - BLOCK}.")
        cdef Py_ssize_t block = BLOCK if in_blocks else 1
        self.n_rows, self.n_parts, self.seed = n_rows, n_parts, seed
        self.run = RUN if in_blocks and in_runs else 1
        self.runs_per_block = block // self.run
        self.blocks = np.arange((self.n_rows - 1) // block + 1, dtype=np.uint32)
        self.runs = np.empty(len(self.blocks) * self.runs_per_block, dtype=np.uint32)
        self.order = np.empty(len(self.runs) * self.run, dtype=np.uint32)
        self.counts = np.zeros(n_parts, dtype=np.intp)
        self.rests = aligned_zeros((len(self.order),), np.uint8)

    cdef Py_ssize_t deal(self) noexcept nogil:
        """List the visits of the next epoch, and return their number."""
        cdef Py_ssize_t part, count = 0
        shuffle(&self.blocks[0], self.blocks.shape[0], hash64(~self.seed, self.n_epochs))
        run_tasks(list_task, <void*>self, self.n_parts, self.n_parts)
        self.n_epochs += 1
        for part in range(self.n_parts):
            count += self.counts[part]
        return count

    cdef Py_ssize_t first(self, Py_ssize_t part) noexcept nogil:
        return self.blocks.shape[0] * part // self.n_parts * self.runs_per_block * self.run

    cdef void list_part(self, Py_ssize_t part) noexcept nogil:
        """List a part's rows that are not resting: its blocks' runs, in random order.

        Runs are interleaved, so that the rows of a batch are not neighbours, which may be alike.
        """
        cdef Py_ssize_t first = self.first(part) // self.run
        cdef Py_ssize_t n_runs = self.first(part + 1) // self.run - first
        cdef Py_ssize_t i, place, group, within, count = 0, run = self.run, epoch = self.n_epochs
        cdef Py_ssize_t n_rows = self.n_rows, per_block = self.runs_per_block
        cdef const uint32_t* blocks = &self.blocks[first // per_block]
        cdef uint32_t* runs = &self.runs[first]
        cdef uint32_t* order = &self.order[first * run]
        cdef const uint8_t* rests = &self.rests[0]
        for i in range(n_runs // per_block):
            for place in range(per_block):
                runs[i * per_block + place] = blocks[i] * per_block + place
        shuffle(runs, n_runs, hash64(hash64(self.seed, epoch), part))
        for group in range((n_runs + BATCH - 1) // BATCH):
            for within in range(run):
                for place in range(group * BATCH, min((group + 1) * BATCH, n_runs)):
                    i = order[count] = runs[place] * run + within
                    count += (i < n_rows) & ((runs[place] + epoch) & ((1 << rests[i]) - 1) == 0)
        self.counts[part] = count


cdef void list_task(void* visits, Py_ssize_t part, int thread) noexcept nogil:
    (<Visits>visits).list_part(part)
