"""A team of threads for serial code with many short parallel steps.

`lead_team` opens one OpenMP region and runs a job on the calling thread, which hands batches of
tasks to the others with `run_tasks`. A batch costs a fraction of a microsecond. Each thread starts
on its own share, so data stays in its cache, and then takes what others have not started: a
thread that the system has put aside, or that OpenMP never supplied, holds up nothing.

Plain loops over independent blocks use `prange` instead.
"""

from cython.parallel cimport parallel, threadid


cdef extern from "system.h" nogil:
    int64_t atomic_read(int64_t* address)
    void atomic_write(int64_t* address, int64_t value)
    int64_t atomic_add(int64_t* address, int64_t value)
    bint atomic_replace(int64_t* address, int64_t expected, int64_t value)
    void cpu_relax()
    int sched_yield()
    int omp_get_max_threads()
    int guard_fork()

cdef enum:
    PATIENCE = 2000  # spins, some tens of microseconds, before a waiting thread offers its core

guard_fork()


def available_threads():
    """Return OpenMP's thread limit, which follows affinity, OMP_NUM_THREADS and threadpoolctl."""
    return min(omp_get_max_threads(), MAX_THREADS)


cdef void lead_team(Job job, void* context, int n_threads) noexcept nogil:
    """Run `job` on this thread while the others wait for its tasks."""
    cdef Team team
    cdef int thread
    team.size, team.batch = min(n_threads, MAX_THREADS), 0
    if team.size == 1:
        job(context, &team)
        return
    for thread in range(team.size):
        team.queues[thread].tasks = 0
    with parallel(num_threads=team.size):
        if threadid() == 0:
            job(context, &team)
            atomic_write(&team.batch, -1)
        else:
            serve(&team, threadid())


cdef void run_tasks(Team* team, Task task, void* context, Py_ssize_t n_tasks) noexcept nogil:
    """Call `task` once for each number below `n_tasks`, and return when all calls have ended."""
    cdef int64_t i, start, stop, spins = 0
    if team.size == 1 or n_tasks == 1:
        for i in range(n_tasks):
            task(context, i, 0)
        return
    team.task, team.context, team.n_finished.tasks = task, context, 0
    for i in range(team.size):
        start, stop = n_tasks * i // team.size, n_tasks * (i + 1) // team.size
        atomic_write(&team.queues[i].tasks, start << 32 | stop)
    atomic_write(&team.batch, team.batch + 1)
    work(team, 0)
    while atomic_read(&team.n_finished.tasks) < n_tasks:
        wait(&spins)


cdef void serve(Team* team, int thread) noexcept nogil:
    cdef int64_t spins, served = 0
    while served >= 0:
        spins = 0
        while atomic_read(&team.batch) == served:
            wait(&spins)
        served = atomic_read(&team.batch)
        work(team, thread)


cdef void work(Team* team, int thread) noexcept nogil:
    """Run tasks until none is left. A claimed task keeps its batch, and so `team.task`, alive."""
    cdef int i
    cdef int64_t task, n_finished = 0
    for i in range(team.size):
        while (task := claim(&team.queues[(thread + i) % team.size])) >= 0:
            team.task(team.context, task, thread)
            n_finished += 1
    if n_finished:
        atomic_add(&team.n_finished.tasks, n_finished)


cdef inline int64_t claim(Queue* queue) noexcept nogil:
    """Take the next task from a queue, or return -1 if it is empty."""
    cdef int64_t tasks
    while True:
        tasks = atomic_read(&queue.tasks)
        if tasks >> 32 == tasks & 0x7FFFFFFF:
            return -1
        if atomic_replace(&queue.tasks, tasks, tasks + (<int64_t>1 << 32)):
            return tasks >> 32


cdef inline void wait(int64_t* spins) noexcept nogil:
    spins[0] += 1
    if spins[0] < PATIENCE:
        cpu_relax()
    else:
        sched_yield()
