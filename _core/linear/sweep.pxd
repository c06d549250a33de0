from headwood._core.linear.matrix cimport Matrix
from headwood._core.rows cimport Rows


cdef struct Part:  # the memory for one share of the rows, all zero at first
    double* sums  # (n_columns + 1, stride), or NULL if nothing is scattered
    double* totals  # `n_totals`, which are added up over the parts like the sums
    double* cells  # a block's scores, and then what multiplies its rows
    double* scratch  # as large as `cells`
    double* panel  # `n_panel`


cdef class Sweep:
    cdef Rows X
    cdef Py_ssize_t n_outputs, stride, block_rows
    cdef double* weights  # padded to the stride, or NULL if no scores are needed
    cdef Py_ssize_t n_parts, part_size, n_sums, n_block
    cdef double* memory

    # What a subclass may set before it runs.
    cdef bint squares_rows
    cdef Py_ssize_t n_totals, n_panel
    cdef double row_work  # the multiply-adds of a visit, for each row

    cdef object sums, totals  # the results

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil
    cdef run(self, Matrix X, weights, Py_ssize_t n_outputs, bint scatters)
    cdef object hold_weights(self, weights)
    cdef Part part_at(self, Py_ssize_t number) noexcept nogil
    cdef void run_part(self, Py_ssize_t number) noexcept nogil


cdef void add_columns(
    const double* cells, Py_ssize_t n_rows, Py_ssize_t width, double* totals
) noexcept nogil
