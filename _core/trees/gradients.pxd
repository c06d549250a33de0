from headwood._core.memory cimport Memory


cdef class Gradients:
    cdef Memory memory
    cdef Py_ssize_t n_rows, n_outputs
    cdef readonly Py_ssize_t width  # outputs per tree
    cdef double gradient_unit, hessian_unit
    cdef float* pairs
    cdef const double* units  # [output][gradient, hessian], as multiples of those two; or NULL

    cdef const float* of_tree(self, Py_ssize_t first_output) noexcept nogil
    cdef Py_ssize_t start_of(self, Py_ssize_t output) noexcept nogil
    cdef void store(self, Py_ssize_t first_row, Py_ssize_t n_rows, const double* gradient,
                    const double* hessian) noexcept nogil
