"""One step: gather a batch's cells, score it, move the weights, and put the cells back.

Outputs share the rows and the loss, and nothing else. The work is in proportion to the batch's
non-zeros times the outputs, whatever the size of the table.
"""

from libc.math cimport fabs, isnan
from libc.stdint cimport int64_t

from headwood._core.losses.base cimport Block
from headwood._core.online.batches cimport (
    Batch,
    Sums,
    add_to,
    multiply,
    no_sums,
    peaks_at,
    spread,
    spread_at,
    squared_norm,
)
from headwood._core.online.cells cimport (
    QUAD,
    Arrears,
    Cells,
    Upkeep,
    catch_up,
    find_arrears,
    penalised,
    rescale,
    stamp,
)
from headwood._core.online.pace cimport Pace, damped, is_stale, observe, refresh, tamed
from headwood._core.optimizers.rules cimport ADAGRAD, FTRL, Rule, apply_rule, divisor
from headwood._core.simd cimport LANES, Floats, floats_of, gather_quads, inlined, scatter_quads

cdef struct Track:  # the history of one output
    double distinct_weight  # of the rows, each counted once: the penalty stands against these
    double summed_weight  # of the rows' gradients, in the sum of the batches' mean gradients
    double n_steps
    double clock  # the sum over steps of the rate times the step's share of the penalty
    Pace pace

cdef struct Model:
    char* table
    Track* tracks
    Py_ssize_t cell_size  # in bytes
    Rule rule
    Upkeep upkeep
    double leader_l1  # the penalties, where FTRL applies them itself
    double leader_l2

cdef struct Stepper:  # a model, with what one pass knows and its scratch memory
    Model model
    double max_step
    double max_score
    bint is_repeat
    bint is_kinked
    bint is_robust
    bint has_diverged  # in a score
    Floats cell_probe  # zeros, until a cell that is not finite leaves a NaN

    Py_ssize_t room  # in vectors, for the columns of one output
    Cells* cells  # by output, then by column
    Floats* inverse_scales  # likewise
    Arrears* arrears
    Floats* by_column
    double* gradient  # by row, then by output
    double* hessian
    double* row_gradient  # by row, for the output in hand and weighted
    double* row_hessian
    double* by_row


cdef inline char* cells_of(const Model* model, Py_ssize_t k) noexcept nogil:
    return model.table + k * model.cell_size


cdef inline inlined gather(
    const Model* model, Py_ssize_t k, const int64_t* offsets, Cells* cells, Arrears* due
) noexcept nogil:
    """Read one output's cells in a vector of columns, and what `catch_up` must do to them."""
    cdef const Track* track = &model.tracks[k]
    gather_quads(cells_of(model, k), offsets, &cells.weight)
    if model.cell_size > QUAD:
        find_arrears(due, cells, cells_of(model, k), offsets, &model.upkeep, &model.rule,
                     track.clock, track.n_steps)


cdef inline inlined gather_current(
    const Model* model, Py_ssize_t k, const int64_t* offsets, Cells* cells
) noexcept nogil:
    cdef Arrears due
    gather(model, k, offsets, cells, &due)
    if model.cell_size > QUAD:
        catch_up(cells, &due, &model.upkeep)


cdef inline inlined score(Stepper* on, Batch batch, Py_ssize_t k, Block rows) noexcept nogil:
    """Gather one output's cells, and add its scores to the rows' raw scores."""
    cdef Cells* gathered = on.cells + k * on.room
    cdef Cells cells
    cdef Sums sums = no_sums()
    cdef Py_ssize_t i, v
    if on.model.cell_size > QUAD:  # two short loops overlap their turns, and one long one cannot
        for v in range(batch.n_vectors):
            gather(&on.model, k, batch.offsets + v * LANES, &gathered[v], &on.arrears[v])
    for v in range(batch.n_vectors):
        if on.model.cell_size > QUAD:
            cells = gathered[v]
            catch_up(&cells, &on.arrears[v], &on.model.upkeep)
        else:
            gather_current(&on.model, k, batch.offsets + v * LANES, &cells)
        if on.model.upkeep.is_scaled:
            on.inverse_scales[k * on.room + v] = rescale(&cells, peaks_at(batch, v))
        gathered[v], on.by_column[v] = cells, cells.weight
        add_to(&sums, peaks_at(batch, v) * cells.weight)
    multiply(batch, rows.n_rows, sums, on.by_column, on.by_row)
    for i in range(rows.n_rows):
        on.has_diverged |= not fabs(on.by_row[i]) < on.max_score
        (<double*>rows.raw)[i * rows.n_outputs + k] += on.by_row[i]


cdef inline inlined update(
    Stepper* on, Batch batch, Py_ssize_t k, Block rows, double rate
) noexcept nogil:
    """Step one output, unless none of its targets in the batch is known."""
    cdef Track* track = &on.model.tracks[k]
    cdef double weight
    weigh_rows(on, k, rows, &weight)
    if weight == 0:
        return
    track.summed_weight += weight / rows.n_rows
    if not on.is_repeat or track.distinct_weight == 0:
        track.distinct_weight += weight
    if on.model.upkeep.is_scaled:
        step_scaled(on, batch, k, rows.n_rows, &rate)
    else:
        step_plain(on, batch, k, rows.n_rows, &rate)
    if on.model.cell_size > QUAD:
        stamp(cells_of(&on.model, k), batch.offsets, batch.n_vectors, track.clock, track.n_steps)
        track.clock += rate * weight / track.distinct_weight
    track.n_steps += 1


cdef inline inlined weigh_rows(Stepper* on, Py_ssize_t k, Block rows, double* total) noexcept nogil:
    """Take out one output's weighted derivatives, and the `total` weight of its known rows."""
    cdef Pace* pace = &on.model.tracks[k].pace
    cdef Py_ssize_t i, cell
    cdef double weight, gradient, hessian, residual
    total[0] = 0
    for i in range(rows.n_rows):
        cell, gradient, hessian = i * rows.n_outputs + k, 0, 0
        if not isnan(rows.y[cell]):
            weight = 1 if rows.weights == NULL else rows.weights[i]
            total[0] += weight
            gradient = weight * on.gradient[cell]
            hessian = 0 if on.is_kinked else weight * on.hessian[cell]
            if on.is_robust:  # its slope is capped, so the residual tells how far to go
                residual = tamed(pace, weight * (rows.y[cell] - rows.raw[cell]))
                observe(pace, gradient, residual, weight)
            else:
                observe(pace, gradient, gradient, hessian)
        on.row_gradient[i], on.row_hessian[i] = gradient, hessian


cdef inline inlined step_plain(
    Stepper* on, Batch batch, Py_ssize_t k, Py_ssize_t n_rows, double* rate
) noexcept nogil:
    """Apply the rule to the batch's mean gradient. `rate` becomes that per unit of its sum."""
    cdef const Track* track = &on.model.tracks[k]
    cdef Rule rule = on.model.rule
    cdef Cells cells
    cdef double share
    cdef Py_ssize_t v
    rule.rate = rate[0]
    if rule.kind == FTRL:  # its linear term is a sum, which holds each row this many times
        share = track.summed_weight / track.distinct_weight
        rule.l1 += share * on.model.leader_l1
        rule.l2 += share * on.model.leader_l2 / 2
    cdef Floats gradient, prepared = spread(
        batch, n_rows, on.row_gradient, 1.0 / n_rows, on.by_column
    )
    for v in range(batch.n_vectors):
        cells = on.cells[k * on.room + v]
        gradient = spread_at(batch, n_rows, prepared, on.by_column, v, floats_of(1))
        apply_rule(
            &rule, gradient, &cells.weight, &cells.first, &cells.second,
            penalised(batch.offsets + v * LANES, &on.model.upkeep),
        )
        put_back(on, k, batch.offsets + v * LANES, &cells)
    rate[0] *= 1.0 / n_rows


cdef inline inlined step_scaled(
    Stepper* on, Batch batch, Py_ssize_t k, Py_ssize_t n_rows, double* rate
) noexcept nogil:
    """Go in Adagrad's direction for the scaled columns, as far as the pace says.

    Few steps need damping, so each is taken in full, and taken again if it proves too long.
    `rate` becomes that per unit of summed gradient.
    """
    cdef Cells* gathered = on.cells + k * on.room
    cdef const Floats* inverse = on.inverse_scales + k * on.room
    cdef Floats* slopes = on.by_column
    cdef Pace* pace = &on.model.tracks[k].pace
    cdef Rule rule = on.model.rule
    cdef Cells cells
    cdef Sums sums = no_sums()
    cdef Floats gradient, slope, probe = on.cell_probe
    cdef Py_ssize_t v
    rule.kind = ADAGRAD  # as a constant, so that no other rule is compiled here
    if is_stale(pace):
        refresh(pace, n_rows, squared_norm(batch, n_rows, inverse), on.max_step)
    cdef double full = rate[0] * pace.reach
    cdef Floats prepared = spread(batch, n_rows, on.row_gradient, pace.factor, slopes)
    for v in range(batch.n_vectors):
        cells = gathered[v]
        gradient = spread_at(batch, n_rows, prepared, slopes, v, inverse[v])
        gathered[v].first = cells.first = cells.first + gradient * gradient
        slopes[v] = slope = gradient * inverse[v] / divisor(&rule, cells.first, cells.second)
        cells.weight -= floats_of(full) * slope
        put_back(on, k, batch.offsets + v * LANES, &cells)
        add_to(&sums, peaks_at(batch, v) * slope)
    multiply(batch, n_rows, sums, slopes, on.by_row)
    cdef double length = damped(full, on.by_row, on.row_gradient, on.row_hessian, n_rows)
    if length < full:
        on.cell_probe = probe
        for v in range(batch.n_vectors):
            cells = gathered[v]
            cells.weight -= floats_of(length) * slopes[v]
            put_back(on, k, batch.offsets + v * LANES, &cells)
    rate[0] = length * pace.factor


cdef inline inlined put_back(
    Stepper* on, Py_ssize_t k, const int64_t* offsets, const Cells* cells
) noexcept nogil:
    on.cell_probe += floats_of(0) * (cells.weight + cells.first + cells.second)
    scatter_quads(cells_of(&on.model, k), offsets, &cells.weight)
