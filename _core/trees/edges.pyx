"""Find the bins of values: 0 for NaN, and otherwise 1 plus the number of edges below.

A feature's edges are kept as a binary heap, padded with infinity. A vector of values descends it
together, a level at a time, with permutes for look-ups. A single value is compared with the top
four levels at once, and then with the sixteen ascending edges that those point to.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from headwood._core.simd cimport (
    LANES,
    PAGE,
    Doubles,
    Floats,
    Ints,
    as_doubles,
    doubles_below,
    doubles_greater,
    floats_below,
    floats_greater,
    inlined,
    ints_of,
    look_up,
    lowest_bit,
    odd_ones,
)
from headwood._core.trees.features cimport Strided
from headwood._core.trees.strips cimport STRIP, Real, Strip, open_strip, read_column

cdef enum:
    FEW_ROWS = 6  # below which values are binned one by one, where they lie
    STRIP_VECTORS = 2 * STRIP // LANES  # of doubles
    DESCENT_COST = 4 * LANES * LANES * LANES  # edges times squared bytes up to which vectors win


@cython.final
cdef class Edges:
    """Search tables for features whose ascending `edges`, at most 254 each, lie end to end."""

    def __init__(self, const double[::1] edges, const int64_t[::1] counts):
        self.memory, self.n_features = Memory(), counts.shape[0]
        self.tables = <Table*>self.memory.zeros(self.n_features * sizeof(Table))
        cdef Py_ssize_t i, j, first = 0, size = allot(self.tables, counts)
        self.doubles = <double*>self.memory.zeros(size * sizeof(double))
        self.singles = <float*>self.memory.zeros(size * sizeof(float))
        for i in range(size):
            self.doubles[i] = INFINITY
        for j in range(self.n_features):
            for i in range(counts[j]):
                place(self.doubles, self.tables[j], i, edges[first + i])
            first += counts[j]
        for i in range(size):  # a float32 exceeds an edge if it exceeds the edge's floor
            self.singles[i] = floor_single(self.doubles[i])

    cdef uint8_t find_bin(self, Py_ssize_t feature, double value) noexcept nogil:
        return search(self.doubles, self.tables[feature], value)

    cdef void bin_dense(self, Features features, const int64_t* sources, const int64_t* rows,
                        Py_ssize_t first, Py_ssize_t count, uint8_t* bins,
                        Py_ssize_t pitch) noexcept nogil:
        """Bin column `sources[j]` into feature j, and write those bins from `bins[j * pitch]` on.

        It takes `count` of the listed rows from the `first` on, or of all if `rows` is NULL.
        """
        cdef Py_ssize_t number, start, length, j
        cdef Strip strip
        if count < FEW_ROWS and rows == NULL:
            for j in range(self.n_features):
                bin_few(self, j, features.columns[sources[j]], first, count, bins + j * pitch)
            return
        for number in range((count + STRIP - 1) // STRIP):
            start, length = number * STRIP, min(count - number * STRIP, <Py_ssize_t>STRIP)
            open_strip(&strip, features, rows, first + start, length)
            for j in range(self.n_features):
                if features.columns[sources[j]].wide:
                    bin_strip(self.doubles, self.tables[j], &strip, features, sources[j], length,
                              bins + j * pitch + start)
                else:
                    bin_strip(self.singles, self.tables[j], &strip, features, sources[j], length,
                              bins + j * pitch + start)


cdef Py_ssize_t allot(Table* tables, const int64_t[::1] counts) noexcept:
    """Place the tables and return their total size. Short ones share a run of infinities."""
    cdef Py_ssize_t j, size = 32
    for j in range(counts.shape[0]):
        while counts[j] >> tables[j].depth:
            tables[j].depth += 1
        tables[j].heap = size
        size += max(1 << tables[j].depth, 16)
        if tables[j].depth > 4:
            tables[j].ascending = size
            size += 16 * (counts[j] // 16 + 2)
    return size + PAGE  # since look-ups read whole pages


cdef inline void place(double* edges, Table table, Py_ssize_t rank, double edge) noexcept:
    cdef Py_ssize_t node = (1 << table.depth) + rank + 1
    edges[table.heap + (node >> lowest_bit(node) + 1)] = edge
    if table.ascending:
        edges[table.ascending + rank] = edge


cdef inline float floor_single(double value) noexcept:
    cdef float nearest = <float>value
    cdef int32_t* bits = <int32_t*>&nearest
    bits[0] -= (nearest > value) * (bits[0] >> 31 | 1)
    return nearest


cdef inline void bin_few(Edges edges, Py_ssize_t feature, Strided column, Py_ssize_t first,
                         Py_ssize_t count, uint8_t* bins) noexcept nogil:
    cdef const char* item = column.data + first * column.stride
    cdef Py_ssize_t i
    for i in range(count):
        if column.wide:
            bins[i] = search(edges.doubles, edges.tables[feature], (<const double*>item)[0])
        else:
            bins[i] = search(edges.singles, edges.tables[feature], (<const float*>item)[0])
        item += column.stride


cdef inline inlined bin_strip(const Real* edges, Table table, Strip* strip, Features features,
                              Py_ssize_t column, Py_ssize_t count, uint8_t* bins) noexcept nogil:
    cdef Ints[STRIP_VECTORS] nodes
    cdef Py_ssize_t i, words = sizeof(Real) // 4
    cdef const Real* values
    read_column(strip, features, column, &values)
    if sizeof(Real) * sizeof(Real) << table.depth > DESCENT_COST:
        for i in range(count):
            bins[i] = search(edges, table, values[i])
        return
    descend(edges + table.heap, table.depth, values, strip.count * words // LANES, nodes)
    for i in range(count):
        bins[i] = (<int*>nodes)[i * words] // <unsigned>words - (1 << table.depth) + (
            values[i] == values[i]
        )


cdef inline inlined descend(const Real* heap, int depth, const Real* values, Py_ssize_t n_vectors,
                            Ints* nodes) noexcept nogil:
    """Write the node below the heap that each value reaches, counted in 32-bit words.

    A double takes two lanes, which look up the two halves of its edge.
    """
    cdef Py_ssize_t i, level, words = sizeof(Real) // 4
    cdef Ints above, halves = odd_ones() if Real is double else ints_of(0)
    cdef Floats edges
    for i in range(n_vectors):
        nodes[i] = ints_of(words)
    for level in range(depth):
        for i in range(n_vectors):
            edges = look_up(<const float*>heap, words << level, 2 * words << level,
                            nodes[i] | halves)
            if Real is float:
                above = floats_greater((<const Floats*>values)[i], edges)
            else:
                above = doubles_greater((<const Doubles*>values)[i], as_doubles(edges))
            nodes[i] = nodes[i] + nodes[i] + (above & ints_of(words))


cdef inline uint8_t search(const Real* edges, Table table, Real value) noexcept nogil:
    cdef size_t skipped = count_below(edges + table.heap, value) << max(table.depth - 4, 0)
    return (value == value) + skipped + count_below(edges + table.ascending + skipped, value)


cdef inline size_t count_below(const Real* sixteen, Real value) noexcept nogil:
    if Real is float:
        return floats_below(sixteen, value)
    else:
        return doubles_below(sixteen, value)
