"""Build a leaf's histogram and find its best split, and its sibling's.

Threads take whole sections of the histogram where they can. When there are too few sections
and the leaf is large, they take parts of its rows instead, and the parts are then added up.
"""

cimport cython

from headwood._core.simd cimport prefetch, prefetch_to_write
from headwood._core.threads cimport run_tasks
from headwood._core.trees.histogram cimport (
    add_lines,
    restore_defaults,
    spread_bundles,
    subtract_group,
)
from headwood._core.trees.layout cimport COUNT, GROUP, Group, Section
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.scan cimport beats, complete, scan_group

cdef enum:
    ROWS_PER_LINE = 8  # that a part needs for its own histogram to be worth adding up
    TASKS_PER_THREAD = 4  # that balance the load well enough


@cython.final
cdef class Evaluator:
    def __init__(self, Layout layout, Terms terms, Rules rules, int n_threads):
        cdef Py_ssize_t n_passes = max(layout.n_sections - layout.n_pairs, 1)
        self.layout, self.rules, self.memory = layout, rules, Memory()
        self.accumulator = Accumulator(layout, terms, n_threads)
        self.n_planes, self.n_shards = terms.n_planes, n_threads
        self.histogram_size = layout.n_lines * terms.n_planes * GROUP
        self.max_parts = 1 if n_passes >= TASKS_PER_THREAD * n_threads else n_threads
        self.partial_histograms = <int32_t*>self.memory.zeros(
            self.max_parts * self.histogram_size * sizeof(int32_t) if self.max_parts > 1 else 0
        )
        self.findings = <Findings*>self.memory.zeros(n_threads * sizeof(Findings))

    cdef void evaluate(self, const Span* spans, Request* requests, int n_requests) noexcept nogil:
        """Fill the first request from the rows in `spans`, and set the `best` of each.

        A second request holds the parent's histogram, and is turned into the sibling's.
        If `spans` is NULL, the first is filled already.
        """
        cdef Py_ssize_t n_sections = self.layout.n_sections
        cdef Py_ssize_t n_rows = requests.search.sums[COUNT]
        cdef int thread, i
        self.spans, self.requests, self.n_requests = spans, requests, n_requests
        self.n_parts = max(1, min(n_rows // (ROWS_PER_LINE * self.layout.n_lines), self.max_parts))
        self.n_pairs = self.layout.n_pairs if self.n_parts == self.max_parts else 0
        for thread in range(self.n_shards):
            for i in range(n_requests):
                self.findings[thread].best[i].score = requests[i].best.score
                self.findings[thread].best[i].split.feature = -1
        if spans == NULL:
            self.n_parts = 1
        else:
            run_tasks(fill_task, <void*>self, (n_sections - self.n_pairs) * self.n_parts,
                      self.n_shards)
        if spans == NULL or self.n_parts > 1:
            run_tasks(merge_task, <void*>self, n_sections, self.n_shards)
        for i in range(n_requests):
            requests[i].best.split.feature = -1
            for thread in range(self.n_shards):
                keep_better(&requests[i].best, &self.findings[thread].best[i])


cdef inline void keep_better(Candidate* best, const Candidate* other) noexcept nogil:
    if beats(other.score, other.split.feature, best):
        best[0] = other[0]


cdef void fill_task(void* evaluator, Py_ssize_t task, int thread) noexcept nogil:
    fill_pass(<Evaluator>evaluator, task, thread)


cdef void merge_task(void* evaluator, Py_ssize_t section, int thread) noexcept nogil:
    merge_section(<Evaluator>evaluator, section, thread)


cdef inline void fetch_order(Evaluator self, int thread) noexcept nogil:
    """Ask at once for all that the leading thread has just written, rather than line by line."""
    cdef size_t line
    prefetch(self.spans)
    for line in range(2 * sizeof(Request) // 64 + 2):
        prefetch(<char*>self.requests + 64 * line)
    for line in range(2 * sizeof(Candidate) // 64 + 1):
        prefetch_to_write(<char*>&self.findings[thread] + 64 * line)


cdef inline int32_t* destination(Evaluator self, Py_ssize_t section, int part) noexcept nogil:
    """One part writes to the leaf's histogram: the one whose thread is likely to merge it."""
    if part == section * self.n_parts // self.layout.n_sections:
        return self.requests.histogram
    return self.partial_histograms + part * self.histogram_size


cdef void fill_pass(Evaluator self, Py_ssize_t task, int thread) noexcept nogil:
    """Make one pass over one part of the rows, for one section or a pair."""
    cdef Py_ssize_t n_passes = self.layout.n_sections - self.n_pairs
    cdef Py_ssize_t first = task % n_passes + min(task % n_passes, self.n_pairs)
    cdef int i, part = task // n_passes, count = 2 if task % n_passes < self.n_pairs else 1
    cdef int first_shard = self.n_shards * part // self.n_parts
    cdef int stop_shard = self.n_shards * (part + 1) // self.n_parts
    cdef int32_t* histograms[2]
    fetch_order(self, thread)
    for i in range(count):
        histograms[i] = destination(self, first + i, part)
    self.accumulator.fill(self.layout.sections + first, count, self.spans + first_shard,
                          stop_shard - first_shard, histograms, thread)
    if self.n_parts == 1:
        for i in range(count):
            search_section(self, &self.layout.sections[first + i], thread)


cdef void merge_section(Evaluator self, Py_ssize_t number, int thread) noexcept nogil:
    cdef const Section* section = &self.layout.sections[number]
    cdef int part
    fetch_order(self, thread)
    for part in range(self.n_parts):
        if destination(self, number, part) != self.requests.histogram:
            add_lines(self.requests.histogram, destination(self, number, part),
                      section.first_line, section.stop_filled, self.n_planes)
    search_section(self, section, thread)


cdef void search_section(Evaluator self, const Section* section, int thread) noexcept nogil:
    """Finish and scan a filled section, a group at a time while it is in the cache."""
    cdef Request* requests = self.requests
    cdef Candidate* best = self.findings[thread].best
    cdef int32_t[2] earlier = [best[0].split.feature, best[1].split.feature]
    cdef const Group* group
    cdef const int32_t* upcoming
    # Where sections are few, the next one is too often another thread's.
    cdef Py_ssize_t onward = self.n_planes * GROUP if self.max_parts == 1 else 0
    cdef Py_ssize_t number
    cdef int i
    spread_bundles(requests.histogram, section, self.n_planes)
    for number in range(section.first_group, section.stop_group):
        group = &self.layout.groups[number]
        if group.omits_defaults:
            restore_defaults(requests.histogram, group, requests.search.sums, self.n_planes)
        for i in range(self.n_requests):
            if i == 1:
                subtract_group(requests[1].histogram, requests.histogram, group, self.n_planes)
            upcoming = requests[1].histogram if i + 1 < self.n_requests else (
                requests.histogram + (group.stop_bin - group.first_bin) * onward
            )
            if requests[i].splittable:
                scan_group(requests[i].histogram, group, &requests[i].search, self.rules, &best[i],
                           upcoming)
    for i in range(self.n_requests):
        if best[i].split.feature != earlier[i]:
            complete(requests[i].histogram, self.layout, &requests[i].search, &best[i])
