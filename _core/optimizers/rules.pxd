"""The update rules, on one vector of weights in either precision.

A rule has at most two slots of state per weight. All that depends on the step number, such as a
schedule or Adam's bias correction, is in `rate`.
"""

from libc.math cimport pow

from headwood._core.simd cimport LANES, Floats, inlined
from headwood._core.vectors cimport Vector, filled, larger, magnitude, positive, root, within

cdef enum Kind:
    SGD
    MOMENTUM  # first slot: velocity
    NESTEROV
    ADAGRAD  # first slot: sum of squared gradients
    ADAM  # slots: mean gradient, mean squared gradient
    ADAMAX  # slots: mean gradient, decayed peak gradient
    FTRL  # slots: sum of squared gradients, linear term
    AVERAGE  # the weight moves a share `rate` of the way to the "gradient"
    LANGEVIN  # first slot: mean squared gradient. This kind and the rest are in samplers.pxd.
    VARIATIONAL  # slots: mean gradient, its variance

cdef struct Rule:
    Kind kind
    double rate
    double first_decay
    double second_decay
    double epsilon
    double head_start  # added to a sum of squares, so that its slot may start at zero
    double power
    double l1
    double l2
    double data_size  # the number of rows that a sampler's mean gradient stands for


cdef inline Rule read_rule(object rule, double rate) except *:
    """Convert a `headwood.optimizers.arrays.StepRule`."""
    kinds = ("sgd", "momentum", "nesterov", "adagrad", "adam", "adamax", "ftrl", "average",
             "langevin", "variational")
    name, first_decay, second_decay, epsilon, head_start, power, l1, l2 = rule
    cdef int kind = kinds.index(name)
    return Rule(<Kind>kind, rate, first_decay, second_decay, epsilon, head_start, power, l1, l2, 1)


cdef inline inlined apply_rule(
    const Rule* rule, Vector gradient, Vector* weight, Vector* first, Vector* second,
    Vector penalised,
) noexcept nogil:
    """Take one step. `penalised` is 1 where the rule's own penalties apply, and 0 elsewhere."""
    cdef Vector rate = filled(gradient, rule.rate)
    if rule.kind == SGD:
        weight[0] -= rate * gradient
    elif rule.kind == MOMENTUM or rule.kind == NESTEROV:
        first[0] = filled(rate, rule.first_decay) * first[0] - rate * gradient
        if rule.kind == NESTEROV:
            weight[0] += filled(rate, rule.first_decay) * first[0] - rate * gradient
        else:
            weight[0] += first[0]
    elif rule.kind == ADAGRAD:
        first[0] += gradient * gradient
        weight[0] -= rate * gradient / divisor(rule, first[0], second[0])
    elif rule.kind == ADAM or rule.kind == ADAMAX:
        first[0] = blend(first[0], gradient, filled(rate, 1 - rule.first_decay))
        if rule.kind == ADAM:
            second[0] = blend(second[0], gradient * gradient, filled(rate, 1 - rule.second_decay))
        else:
            second[0] = larger(filled(rate, rule.second_decay) * second[0], magnitude(gradient))
        weight[0] -= rate * first[0] / divisor(rule, first[0], second[0])
    elif rule.kind == FTRL:
        follow_leader(rule, gradient, weight, first, second, penalised)
    else:
        weight[0] = blend(weight[0], gradient, rate)


cdef inline Vector divisor(const Rule* rule, Vector first, Vector second) noexcept nogil:
    """Return the number by which a steady gradient is divided before it meets the rate."""
    if rule.kind == ADAGRAD:
        return positive(root(first + filled(first, rule.head_start)))
    if rule.kind == ADAM:
        return positive(root(second) + filled(first, rule.epsilon))
    if rule.kind == ADAMAX:
        return positive(second + filled(first, rule.epsilon))
    return filled(first, 1 - rule.first_decay)


cdef inline inlined follow_leader(
    const Rule* rule, Vector gradient, Vector* weight, Vector* squares, Vector* linear,
    Vector penalised,
) noexcept nogil:
    cdef Vector l1 = penalised * filled(gradient, rule.l1)
    cdef Vector l2 = penalised * filled(gradient, 2 * rule.l2)
    cdef Vector before = stiffness(rule, squares[0])
    squares[0] += gradient * gradient
    cdef Vector after = stiffness(rule, squares[0])
    linear[0] += gradient - (after - before) * weight[0]
    weight[0] = (within(linear[0], l1) - linear[0]) / positive(after + l2)


cdef inline Vector stiffness(const Rule* rule, Vector squares) noexcept nogil:
    """Return the strength of FTRL's pull towards earlier weights."""
    cdef Vector total = squares + filled(squares, rule.head_start)
    cdef Vector scaled = root(total) if rule.power == -0.5 else raised(total, -rule.power)
    return scaled * filled(total, 1 / rule.rate)


cdef inline Vector blend(Vector average, Vector value, Vector share) noexcept nogil:
    """Advance a moving average. In this form a rounded share cannot bias it."""
    return average + share * (value - average)


cdef inline Vector raised(Vector values, double power) noexcept nogil:
    cdef int lane
    if Vector is Floats:
        for lane in range(LANES):
            (<float*>&values)[lane] = <float>pow((<float*>&values)[lane], power)
    else:
        for lane in range(LANES // 2):
            (<double*>&values)[lane] = pow((<double*>&values)[lane], power)
    return values
