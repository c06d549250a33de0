"""The leaves that wait to be split, best first, and the capped pool of their histograms."""

cimport cython


@cython.final
cdef class Frontier:
    """A heap for up to `max_leaves` leaves, and a pool of `pool_bytes` or of two histograms."""

    def __init__(self, Py_ssize_t max_leaves, Py_ssize_t histogram_size, Py_ssize_t pool_bytes):
        cdef Py_ssize_t i, n_bytes = max(histogram_size, 1) * sizeof(int32_t)
        self.memory, self.n_spare = Memory(), max(2, min(pool_bytes // n_bytes, max_leaves))
        self.heap = <Entry*>self.memory.zeros(max_leaves * sizeof(Entry))
        self.spare = <int32_t**>self.memory.zeros(self.n_spare * sizeof(int32_t*))
        cdef int32_t* pool = <int32_t*>self.memory.zeros(self.n_spare * n_bytes)
        for i in range(self.n_spare):
            self.spare[self.n_spare - 1 - i] = pool + i * histogram_size

    cdef void push(self, Entry entry) noexcept nogil:
        cdef Py_ssize_t at = self.size
        while at and precedes(entry, self.heap[(at - 1) // 2]):
            self.heap[at] = self.heap[(at - 1) // 2]
            at = (at - 1) // 2
        self.heap[at] = entry
        self.size += 1

    cdef Entry pop(self) noexcept nogil:
        self.size -= 1
        cdef Entry best = self.heap[0], last = self.heap[self.size]
        cdef Py_ssize_t at = 0, child = 1
        while child < self.size:
            child += child + 1 < self.size and precedes(self.heap[child + 1], self.heap[child])
            if precedes(last, self.heap[child]):
                break
            self.heap[at] = self.heap[child]
            at, child = child, 2 * child + 1
        self.heap[at] = last
        return best

    cdef int32_t* take_histogram(self) noexcept nogil:
        """Return a spare histogram, or else that of a leaf near the back of the heap."""
        cdef Py_ssize_t at = self.size
        while self.n_spare == 0:
            at -= 1
            self.release(self.heap[at].histogram)
            self.heap[at].histogram = NULL
        self.n_spare -= 1
        return self.spare[self.n_spare]

    cdef void release(self, int32_t* histogram) noexcept nogil:
        if histogram != NULL:
            self.spare[self.n_spare] = histogram
            self.n_spare += 1

    cdef void clear(self) noexcept nogil:
        while self.size:
            self.size -= 1
            self.release(self.heap[self.size].histogram)


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    return a.gain > b.gain or (a.gain == b.gain and a.leaf < b.leaf)
