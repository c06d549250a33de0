"""Dual steps on a stretch of visits: the inner loop of the ascent.

A dual step is one long chain of dependent arithmetic, so a batch of cells is scored first and then
stepped together in vectors. A batch is a few rows, whose steps do not see each other.
"""

from libc.math cimport fabs, isnan
from libc.stdint cimport uint8_t, uint32_t

from headwood._core.elementary cimport total
from headwood._core.fetch cimport prefetch_bytes
from headwood._core.linear.rows cimport (
    MEASURE,
    MEASURE_SCALED,
    MEASURE_SHRUNK,
    SCATTER,
    Operands,
    Row,
    apply,
    prefetch_row,
    row_at,
)
from headwood._core.losses.base cimport Block, Loss
from headwood._core.rows cimport Rows
from headwood._core.simd cimport inlined, outlined, prefetch, prefetch_to_write

cdef enum:
    BATCH = 8
    ROWS_AHEAD = 4  # or two batches
    LONG_ROW = 128  # entries
    LONGEST_REST = 3  # a row that hardly moves is visited every 2, 4, then 2**3 epochs

cdef enum:  # lines of a part's workspace, each with a place for every cell of a batch
    LOSS, ROW_GAP, TRAVEL  # sums over an epoch
    LEAST_TRAVEL  # below which a row may rest
    Y, RAW, CURVATURE, DUAL, OLD_DUAL, CHANGE, WEIGHT, SPAN, NARROWED, GAPS
    N_LINES = GAPS + 3

cdef struct Climb:  # all that the loop needs, in one place that no store can be mistaken for
    Rows X
    const double* y
    const double* row_weights
    const double* offset
    const double* reaches
    const uint32_t* order  # the row of each visit
    uint8_t* rests  # for each row, the logarithm of the epochs between its visits
    double* duals
    double* lags  # by visit, how far the epoch's mean lies behind each dual variable; or NULL
    double* bends  # by row, the curvature of its loss; or NULL if it is not wanted
    double* pull  # this part's copies
    double* intercepts
    double* work
    Py_ssize_t line  # the length of each in `work`
    Py_ssize_t stride
    Py_ssize_t end  # of the part's visits in this epoch
    Py_ssize_t probe_mask
    double l1
    double even_reach
    double intercept_reach
    double caution
    double n_parts
    double lag  # the share of the epoch's mean that was taken before this stretch
    bint is_narrow


cdef inline inlined step_batch(
    Climb* on, Loss loss, Py_ssize_t visit, Py_ssize_t count, Py_ssize_t width
) noexcept nogil:
    """Take one step in the dual variables of `count` visits."""
    cdef Row[BATCH] rows
    cdef Py_ssize_t b, ahead = 0, line = on.line
    cdef double* work = on.work
    cdef Block block = Block(work + Y * line, work + RAW * line, NULL, count, width)
    for b in range(count):
        look_ahead(on, visit + b, max(2 * count, ROWS_AHEAD), width)
        rows[b] = row_at(&on.X, on.order[visit + b])
        if is_streamed(on, width) and visit + ROWS_AHEAD < on.end:
            ahead = row_at(&on.X, on.order[visit + ROWS_AHEAD]).values - rows[b].values
        load(on, on.order[visit + b], rows[b], ahead, work + b * width, width)
    add_intercepts(on, count, width)
    loss.ascend(block, work + CURVATURE * line, work + DUAL * line, work + GAPS * line)
    find_changes(on, count * width)
    if visit & on.probe_mask < count:
        probe(loss, block, work, line, (on.probe_mask + 1.0) / count)
    if on.bends != NULL:
        survey(loss, block, work, line, on.order + visit, on.bends)
    for b in range(count):
        commit(on, on.order[visit + b], rows[b], work + b * width, width)


cdef inline inlined load(
    Climb* on, Py_ssize_t i, Row row, Py_ssize_t ahead, double* cells, Py_ssize_t width
) noexcept nogil:
    """Write what row `i`'s step needs to its `cells` in each line of the workspace."""
    cdef Py_ssize_t k, line = on.line
    cdef double* scores = on.work + NARROWED * line if on.is_narrow else cells + RAW * line
    cdef Operands pull = Operands(on.pull, on.stride, scores, on.reaches, on.l1, 0, on.is_narrow,
                                  ahead)
    cdef double weight = 1 if on.row_weights == NULL else on.row_weights[i]
    cdef double span = 1 << on.rests[i]
    if on.l1:
        apply(MEASURE_SHRUNK, row, &pull)
    elif on.even_reach:
        apply(MEASURE, row, &pull)
    else:
        apply(MEASURE_SCALED, row, &pull)
    for k in range(width if on.is_narrow else 0):
        cells[RAW * line + k] = (<float*>scores)[k]
    for k in range(width):
        cells[CURVATURE * line + k] = pull.length
        cells[WEIGHT * line + k] = weight
        cells[SPAN * line + k] = span
    for k in range(width):
        cells[Y * line + k] = on.y[i * width + k]
    for k in range(width):
        cells[DUAL * line + k] = on.duals[i * width + k]
    for k in range(width if on.offset != NULL else 0):
        cells[CHANGE * line + k] = on.offset[i * width + k]


cdef inline inlined add_intercepts(Climb* on, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """Finish the raw scores, and the rows' squared lengths as `reach` measures them."""
    cdef Py_ssize_t b, c, line = on.line
    cdef double* work = on.work
    cdef double* raw = work + RAW * line
    cdef const double* intercept = on.intercepts
    cdef double factor = on.even_reach if on.even_reach and not on.l1 else 1
    cdef double reach = on.intercept_reach, first = intercept[0]
    for b in range(count):
        for c in range(width):
            raw[b * width + c] = factor * raw[b * width + c] + reach * (
                first if width == 1 else intercept[c]
            )
    for c in range(count * width if on.offset != NULL else 0):
        work[RAW * line + c] += work[CHANGE * line + c]
    for c in range(count * width):
        work[OLD_DUAL * line + c] = work[DUAL * line + c]
        work[CURVATURE * line + c] *= factor
        work[CURVATURE * line + c] += reach
        work[CURVATURE * line + c] *= on.caution * work[WEIGHT * line + c]


cdef inline inlined find_changes(Climb* on, Py_ssize_t n_cells) noexcept nogil:
    """Keep unknown cells at zero, add to the epoch's sums, and write what the pull is to gain.

    A part multiplies its changes by the number of parts, in place of those it cannot see.
    """
    cdef Py_ssize_t c, line = on.line
    cdef double* work = on.work
    cdef double* dual = work + DUAL * line
    cdef double* gaps = work + GAPS * line
    cdef double* change = work + CHANGE * line
    cdef const double* weights = work + WEIGHT * line
    cdef double gap, stepped
    cdef bint is_known
    # Each loop has few enough arrays for the compiler to vectorise it.
    for c in range(n_cells):
        is_known, stepped, gap = not isnan(work[Y * line + c]), dual[c], gaps[c]
        dual[c], gaps[c] = stepped if is_known else 0, gap if is_known else 0
    for c in range(n_cells):
        work[ROW_GAP * line + c] += weights[c] * work[SPAN * line + c] * gaps[c]
    for c in range(n_cells):
        change[c] = dual[c] - work[OLD_DUAL * line + c]
    if on.lags != NULL:
        for c in range(n_cells):
            on.lags[c] = on.lag * change[c]
        on.lags += n_cells
    for c in range(n_cells):
        change[c] *= weights[c] * on.n_parts
        work[TRAVEL * line + c] += fabs(change[c])


cdef inline inlined commit(
    Climb* on, Py_ssize_t i, Row row, double* cells, Py_ssize_t width
) noexcept nogil:
    """Keep row `i`'s new dual variables, and add their change to the pull."""
    cdef Py_ssize_t k, n_moved = 0, n_far = 0, line = on.line
    cdef double* change = cells + CHANGE * line
    cdef double* intercept = on.intercepts
    cdef double* steps = on.work + NARROWED * line if on.is_narrow else change
    cdef Operands pull = Operands(on.pull, on.stride, steps, NULL, 0, 0, on.is_narrow, 0)
    for k in range(width):
        on.duals[i * width + k] = cells[DUAL * line + k]
    for k in range(width):
        n_moved += change[k] != 0
        n_far += fabs(change[k]) > cells[LEAST_TRAVEL * line + k]
    on.rests[i] = (on.rests[i] + (on.rests[i] < LONGEST_REST)) * (n_far == 0)
    if n_moved:
        for k in range(width):
            intercept[k] += change[k]
        for k in range(on.stride if on.is_narrow else 0):
            (<float*>steps)[k] = <float>change[k]
        apply(SCATTER, row, &pull)


cdef inline inlined look_ahead(
    Climb* on, Py_ssize_t visit, Py_ssize_t ahead, Py_ssize_t width
) noexcept nogil:
    """Ask for all that a later visit reads, and for the addresses that a yet later one needs."""
    if visit + 3 * ahead >= on.end:
        return
    cdef Py_ssize_t i = on.order[visit + 2 * ahead]
    if on.X.chosen != NULL:
        prefetch(on.X.chosen + on.order[visit + 3 * ahead])
        i = on.X.chosen[i]
    prefetch(on.X.pointer + i * on.X.index_size)
    i = on.order[visit + ahead]
    if not is_streamed(on, width):
        prefetch_row(&on.X, i)
    if width == 1:
        prefetch(on.y + i)
    else:
        prefetch_bytes(on.y + i * width, width * sizeof(double))
    claim_cells(on.duals + i * width, width)
    if on.row_weights != NULL:
        prefetch(on.row_weights + i)


cdef inline bint is_streamed(const Climb* on, Py_ssize_t width) noexcept nogil:
    """Tell whether rows are fetched line by line, as a burst of so many would be dropped."""
    return width == 1 and not on.X.index_size and on.X.n_columns >= LONG_ROW


cdef inline inlined claim_cells(double* cells, Py_ssize_t count) noexcept nogil:
    """Ask for cells that are about to be written."""
    cdef Py_ssize_t line
    for line in range((count + 6) // 8):
        prefetch_to_write(cells + 8 * line)
    prefetch_to_write(cells + count - 1)


cdef inline outlined probe(
    Loss loss, Block block, double* work, Py_ssize_t line, double spacing
) noexcept nogil:
    """Add a batch's loss to the epoch's estimate."""
    cdef Py_ssize_t c
    cdef double* losses = work + GAPS * line
    cdef double weight
    loss.values(block, losses)
    for c in range(block.n_rows * block.n_outputs):
        weight = spacing * work[WEIGHT * line + c] * work[SPAN * line + c]
        work[LOSS * line + c] += 0 if isnan(block.y[c]) else weight * losses[c]


cdef inline outlined survey(
    Loss loss, Block block, double* work, Py_ssize_t line, const uint32_t* rows, double* bends
) noexcept nogil:
    """Record the weighted curvature of each row's loss, as a mean over its outputs."""
    cdef Py_ssize_t b, c, width = block.n_outputs
    cdef double* hessian = work + GAPS * line
    loss.derivatives(block, hessian + line, hessian)
    for c in range(block.n_rows * width):
        hessian[c] = 0 if isnan(block.y[c]) else hessian[c] * work[WEIGHT * line + c]
    for b in range(block.n_rows):
        bends[rows[b]] = total(hessian + b * width, width) / width
