"""Matrix products on C-ordered float64, through BLAS, which reads them as their transposes."""

from scipy.linalg.cython_blas cimport dgemm


cdef inline void multiply(
    const double* a, const double* b, double* out, int n_rows, int n_inner, int n_columns
) noexcept nogil:
    """out = a @ b, of shape (n_rows, n_columns)."""
    cdef double one = 1, zero = 0
    dgemm("N", "N", &n_columns, &n_rows, &n_inner, &one, <double*>b, &n_columns, <double*>a,
          &n_inner, &zero, out, &n_columns)


cdef inline void multiply_by_transpose(
    const double* a, const double* b, double* out, int n_rows, int n_inner, int n_columns
) noexcept nogil:
    """out = a @ b.T, of shape (n_rows, n_columns)."""
    cdef double one = 1, zero = 0
    dgemm("T", "N", &n_columns, &n_rows, &n_inner, &one, <double*>b, &n_inner, <double*>a,
          &n_inner, &zero, out, &n_columns)


cdef inline void add_transpose_times(
    const double* a, const double* b, double* out, int n_rows, int n_inner, int n_columns
) noexcept nogil:
    """out += a.T @ b, of shape (n_rows, n_columns)."""
    cdef double one = 1
    dgemm("N", "T", &n_columns, &n_rows, &n_inner, &one, <double*>b, &n_columns, <double*>a,
          &n_rows, &one, out, &n_columns)
