from headwood._core.optimizers.rules cimport Rule


cdef struct Arrays:
    char* gradient
    char* weight
    char* first  # NULL where the rule has no such slot
    char* second
    char* noise  # laid out like the gradient, or NULL for none


# Apply a rule to `size` bytes of float32 or float64 weights, on the calling thread.
cdef void step_span(Rule rule, Arrays arrays, Py_ssize_t size, bint is_single) noexcept nogil

# The rate that the variational rule gives to a gradient of this variance.
cdef double rate_for(const Rule* rule, double variance) noexcept nogil
