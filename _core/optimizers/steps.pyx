"""One step of a rule over whole arrays, or over some of their rows, in one pass over memory."""

from libc.string cimport memcpy, memset

from headwood._core.memory cimport address
from headwood._core.optimizers.rules cimport (
    LANGEVIN,
    VARIATIONAL,
    Rule,
    Vector,
    apply_rule,
    filled,
    read_rule,
)
from headwood._core.optimizers.samplers cimport (
    langevin_step,
    track_variance,
    variational_rate,
)
from headwood._core.simd cimport Doubles, Floats, double_lane, doubles_of, inlined
from headwood._core.threads cimport run_tasks

cdef enum:
    BLOCK = 1 << 16  # bytes of a dense array in one task
    BYTES_PER_THREAD = 1 << 18  # of gradient, that repay waking a thread

cdef struct Step:
    Rule rule
    Arrays arrays
    const Py_ssize_t* rows  # or NULL
    Py_ssize_t size  # of the gradient, in bytes
    Py_ssize_t span  # of one task
    bint is_single


def take_step(rule, double rate, weights, gradient, slots, rows, int n_threads, noise=None,
              double data_size=1):
    """Update `weights` and `slots` in place. The result does not depend on `n_threads`.

    All arrays are C-ordered, and all float32 or all float64. Slots are shaped like the weights.
    So is the gradient, unless it holds only `rows`: distinct positions along the first axis.
    `noise` holds standard normal draws for a Langevin step, and is shaped like the gradient.
    """
    cdef Step step
    first, second = (*slots, None, None)[:2]
    step.rule = read_rule(rule, rate)
    step.rule.data_size = data_size
    step.size, step.is_single = gradient.nbytes, weights.itemsize == 4
    step.arrays.gradient, step.arrays.weight = <char*>address(gradient), <char*>address(weights)
    step.arrays.first, step.arrays.second = <char*>address(first), <char*>address(second)
    step.arrays.noise = <char*>address(noise)
    if step.size == 0:
        return
    step.rows = <Py_ssize_t*>address(rows)
    step.span = BLOCK if rows is None else step.size // len(rows)
    with nogil:
        run_tasks(step_task, &step, (step.size - 1) // step.span + 1,
                  min(n_threads, step.size // BYTES_PER_THREAD))


def shared_rate(rule, double rate, double data_size, double variance):
    """Return the rate that the variational rule gives to a gradient of this variance."""
    cdef Rule compiled = read_rule(rule, rate)
    compiled.data_size = data_size
    return rate_for(&compiled, variance)


cdef double rate_for(const Rule* rule, double variance) noexcept nogil:
    return double_lane(variational_rate(rule, doubles_of(variance)), 0)


cdef void step_task(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Step* step = <Step*>context
    cdef Py_ssize_t start = task * step.span
    cdef Py_ssize_t in_state = start if step.rows == NULL else step.rows[task] * step.span
    step_span(step.rule, moved(step.arrays, start, in_state), min(step.span, step.size - start),
              step.is_single)


cdef inline Arrays moved(Arrays arrays, Py_ssize_t in_gradient, Py_ssize_t in_state) noexcept nogil:
    arrays.gradient += in_gradient
    arrays.noise += in_gradient if arrays.noise != NULL else 0
    arrays.weight += in_state
    arrays.first += in_state if arrays.first != NULL else 0
    arrays.second += in_state if arrays.second != NULL else 0
    return arrays


cdef void step_span(Rule rule, Arrays arrays, Py_ssize_t size, bint is_single) noexcept nogil:
    if is_single:
        step_vectors(rule, arrays, size, <Floats*>NULL)
    else:
        step_vectors(rule, arrays, size, <Doubles*>NULL)


cdef void step_vectors(Rule rule, Arrays arrays, Py_ssize_t size, Vector* kind) noexcept nogil:
    cdef Py_ssize_t start = 0, width = sizeof(Vector)
    while start + width <= size:
        step_vector(&rule, arrays, start, width, kind)
        start += width
    if start < size:
        step_vector(&rule, arrays, start, size - start, kind)


cdef inline inlined step_vector(
    const Rule* rule, Arrays arrays, Py_ssize_t start, Py_ssize_t size, Vector* kind
) noexcept nogil:
    cdef Vector gradient, weight, first, second, noise
    load(&gradient, arrays.gradient, start, size)
    load(&weight, arrays.weight, start, size)
    load(&first, arrays.first, start, size)
    load(&second, arrays.second, start, size)
    if rule.kind == LANGEVIN:
        load(&noise, arrays.noise, start, size)
        langevin_step(rule, gradient, noise, &weight, &first)
    elif rule.kind == VARIATIONAL:
        track_variance(rule, gradient, &first, &second)
        weight -= variational_rate(rule, second) * gradient
    else:
        apply_rule(rule, gradient, &weight, &first, &second, filled(weight, 1))
    store(weight, arrays.weight, start, size)
    store(first, arrays.first, start, size)
    store(second, arrays.second, start, size)


cdef inline inlined load(
    Vector* vector, const char* array, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """A whole vector is loaded as one, since GCC copies 32 bytes in halves, which stalls."""
    cdef Vector lanes
    if array == NULL:
        vector[0] = filled(lanes, 0)
    elif size == sizeof(Vector):
        vector[0] = (<const Vector*>(array + start))[0]
    else:
        memset(&lanes, 0, sizeof(Vector))
        vector[0] = (<Vector*>memcpy(&lanes, array + start, size))[0]


cdef inline inlined store(
    Vector vector, char* array, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    if array != NULL and size == sizeof(Vector):
        (<Vector*>(array + start))[0] = vector
    elif array != NULL:
        memcpy(array + start, &vector, size)
