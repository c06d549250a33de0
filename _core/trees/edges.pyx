"""Find the bins of values: 0 for NaN, and otherwise 1 plus the number of edges below.

A feature's edges are kept as a binary heap, padded with infinity. A vector of values descends it
together, a level at a time, with permutes for look-ups. A single value is compared with the top
four levels at once, and then with the sixteen ascending edges that those point to.

Doubles descend as floats. Rounding keeps order, so that is right unless a value and an edge round
alike, and then the strip is searched again.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from headwood._core.simd cimport (
    LANES,
    PAGE,
    Floats,
    Ints,
    doubles_below,
    floats_below,
    floats_equal,
    floats_greater,
    inlined,
    ints_of,
    lane_bits,
    look_up,
    lowest_bit,
)
from headwood._core.trees.features cimport Strided
from headwood._core.trees.strips cimport STRIP, Real, Strip, open_strip, read_column

cdef enum:
    FEW_ROWS = 6  # below which values are binned one by one, where they lie
    STRIP_VECTORS = STRIP // LANES
    MOST_DESCENDED = LANES * LANES * LANES // 16  # edges per byte of a value, for vectors to win


@cython.final
cdef class Edges:
    """Search tables for features whose ascending `edges`, at most 254 each, lie end to end."""

    def __init__(self, const double[::1] edges, const int64_t[::1] counts):
        self.memory, self.n_features = Memory(), counts.shape[0]
        self.tables = <Table*>self.memory.zeros(self.n_features * sizeof(Table))
        cdef Py_ssize_t i, j, first = 0, size = allot(self.tables, counts)
        self.doubles = <double*>self.memory.zeros(size * sizeof(double))
        self.floors = <float*>self.memory.zeros(size * sizeof(float))
        self.nearest = <float*>self.memory.zeros(size * sizeof(float))
        for i in range(size):
            self.doubles[i] = INFINITY
        for j in range(self.n_features):
            for i in range(counts[j]):
                place(self.doubles, self.tables[j], i, edges[first + i])
            first += counts[j]
        for i in range(size):
            self.floors[i], self.nearest[i] = floor_single(self.doubles[i]), <float>self.doubles[i]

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
                    bin_strip(self.doubles, self.nearest, self.tables[j], &strip, features,
                              sources[j], length, bins + j * pitch + start)
                else:
                    bin_strip(self.floors, self.floors, self.tables[j], &strip, features,
                              sources[j], length, bins + j * pitch + start)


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
            bins[i] = search(edges.floors, edges.tables[feature], (<const float*>item)[0])
        item += column.stride


cdef inline inlined bin_strip(const Real* edges, const float* singles, Table table, Strip* strip,
                              Features features, Py_ssize_t column, Py_ssize_t count,
                              uint8_t* bins) noexcept nogil:
    cdef Ints[STRIP_VECTORS] nodes
    cdef Floats[STRIP_VECTORS] rounded
    cdef Py_ssize_t i
    cdef const Real* values
    cdef bint has_tie = False
    read_column(strip, features, column, &values)
    if 1 << table.depth <= MOST_DESCENDED * sizeof(Real):
        for i in range(strip.count):
            (<float*>rounded)[i] = <float>values[i]
        descend(singles + table.heap, table.depth, rounded, strip.count // LANES, nodes, &has_tie)
        if Real is float or not has_tie:
            for i in range(count):
                bins[i] = (<int*>nodes)[i] - (1 << table.depth) + (
                    (<float*>rounded)[i] == (<float*>rounded)[i]
                )
            return
    for i in range(count):
        bins[i] = search(edges, table, values[i])


cdef inline inlined descend(const float* heap, int depth, const Floats* values,
                            Py_ssize_t n_vectors, Ints* nodes, bint* has_tie) noexcept nogil:
    """Write the node below the heap that each value reaches, and whether any met its equal."""
    cdef Py_ssize_t i, level
    cdef Ints ties = ints_of(0)
    cdef Floats edges
    for i in range(n_vectors):
        nodes[i] = ints_of(1)
    for level in range(depth):
        for i in range(n_vectors):
            edges = look_up(heap, 1 << level, 2 << level, nodes[i])
            ties |= floats_equal(values[i], edges)
            nodes[i] = nodes[i] + nodes[i] - floats_greater(values[i], edges)
    has_tie[0] = lane_bits(ties) != 0


cdef inline uint8_t search(const Real* edges, Table table, Real value) noexcept nogil:
    cdef size_t skipped = count_below(edges + table.heap, value) << max(table.depth - 4, 0)
    return (value == value) + skipped + count_below(edges + table.ascending + skipped, value)


cdef inline size_t count_below(const Real* sixteen, Real value) noexcept nogil:
    if Real is float:
        return floats_below(sixteen, value)
    else:
        return doubles_below(sixteen, value)
