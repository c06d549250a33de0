"""Parallel loops that cost a fraction of a microsecond, and never wait for an idle thread.

A loop is cut into pieces, and each thread is dealt a run of them, so that data stays in its cache.
A thread that has finished takes what others have not begun. So when a core is busy elsewhere, the
calling thread simply does the work itself. An OpenMP barrier would instead wait out a time slice:
after a BLAS call, whose threads spin on for a while, that made short fits nine times slower.

Each caller borrows a team of workers, so fits may run in several Python threads at once.
"""

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "system.h" nogil:
    int64_t atomic_read(int64_t* address)
    void atomic_write(int64_t* address, int64_t value)
    int64_t atomic_add(int64_t* address, int64_t value)
    bint atomic_replace(int64_t* address, int64_t expected, int64_t value)
    void cpu_relax()

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_atfork(void*, void*, void (*)() noexcept nogil)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_signal(pthread_cond_t*)
    int sched_yield()

cdef enum:
    MAX_TEAMS = 64  # further callers at the same moment work alone
    MAX_THREADS = 256  # in a team
    PIECES_PER_THREAD = 4
    SPINS = 500  # some microseconds, after which a waiting thread starts to offer its core

cdef double LINGER = 0.002  # seconds for which an idle worker stays awake

cdef struct Loop:
    Task task
    void* context
    int64_t n_items
    int n_pieces
    int n_threads

cdef struct Member:
    # All that a worker needs to begin lies in one cache line.
    int64_t pieces  # next << 32 | stop, so that one atomic operation claims a piece
    int64_t asleep
    Loop loop
    Team* team
    char rest_of_cache_line[8]
    pthread_t thread
    pthread_mutex_t lock
    pthread_cond_t alarm
    char apart[128]

cdef struct Team:
    int64_t in_use
    int64_t n_members  # the caller is member 0
    char apart[112]
    int64_t n_finished  # pieces
    Member* members[MAX_THREADS]

cdef Team[MAX_TEAMS] teams


cdef void forget_teams() noexcept nogil:
    """A forked child has none of the parent's workers, and starts its own."""
    memset(teams, 0, sizeof(teams))


pthread_atfork(NULL, NULL, forget_teams)


cdef void run_tasks(Task task, void* context, Py_ssize_t n_items, int n_threads) noexcept nogil:
    cdef Loop loop = Loop(task, context, n_items, 1, min(n_threads, n_items, MAX_THREADS))
    cdef Team* team = borrow_team() if loop.n_threads > 1 else NULL
    if team != NULL:
        loop.n_threads = recruit(team, loop.n_threads)
    if team != NULL and loop.n_threads > 1:
        loop.n_pieces = min(n_items, PIECES_PER_THREAD * loop.n_threads)
        lead(team, loop)
    else:
        run_piece(loop, 0, 0)
    if team != NULL:
        atomic_write(&team.in_use, False)


cdef Team* borrow_team() noexcept nogil:
    cdef int i
    for i in range(MAX_TEAMS):
        if not atomic_read(&teams[i].in_use) and atomic_replace(&teams[i].in_use, False, True):
            return &teams[i]
    return NULL


cdef int recruit(Team* team, int wanted) noexcept nogil:
    """Start any workers that are lacking, and return how many of those wanted there are."""
    cdef Member* member
    cdef size_t memory
    while team.n_members < wanted:
        memory = <size_t>calloc(sizeof(Member) + 63, 1)
        if not memory:
            break
        member = team.members[team.n_members] = <Member*>((memory + 63) & ~<size_t>63)
        member.team = team
        pthread_mutex_init(&member.lock, NULL)
        pthread_cond_init(&member.alarm, NULL)
        if team.n_members and pthread_create(&member.thread, NULL, serve, member):
            break
        team.n_members += 1
    return min(team.n_members, wanted)


cdef void lead(Team* team, Loop loop) noexcept nogil:
    cdef int64_t i, spins = 0, finished = atomic_read(&team.n_finished) + loop.n_pieces
    cdef Member* member
    for i in range(loop.n_threads):
        member = team.members[i]
        member.loop = loop
        atomic_write(&member.pieces, (loop.n_pieces * i // loop.n_threads) << 32
                     | loop.n_pieces * (i + 1) // loop.n_threads)
        if atomic_read(&member.asleep):  # a worker that falls asleep just now misses one loop
            pthread_mutex_lock(&member.lock)
            atomic_write(&member.asleep, False)
            pthread_cond_signal(&member.alarm)
            pthread_mutex_unlock(&member.lock)
    finished -= work(team, loop, 0)
    while atomic_read(&team.n_finished) < finished:
        wait(&spins)


cdef void* serve(void* argument) noexcept nogil:
    """A worker's life. Until it reports its pieces, the loop that they belong to cannot end."""
    cdef Member* member = <Member*>argument
    cdef Team* team = member.team
    cdef int64_t piece
    cdef int number = 0
    while team.members[number] != member:
        number += 1
    while True:
        piece = await_piece(member)
        run_piece(member.loop, piece, number)
        atomic_add(&team.n_finished, 1 + work(team, member.loop, number))


cdef int64_t await_piece(Member* member) noexcept nogil:
    cdef int64_t piece, spins = 0
    cdef double since = 0
    while (piece := claim(member)) < 0:
        wait(&spins)
        if spins == SPINS:
            since = now()
        elif spins > SPINS and now() > since + LINGER:
            pthread_mutex_lock(&member.lock)
            atomic_write(&member.asleep, True)
            while atomic_read(&member.asleep):
                pthread_cond_wait(&member.alarm, &member.lock)
            pthread_mutex_unlock(&member.lock)
            spins = 0
    return piece


cdef int64_t work(Team* team, Loop loop, int thread) noexcept nogil:
    """Run this thread's pieces and then any others that are left. Return their number."""
    cdef int64_t i, piece, n_run = 0
    for i in range(loop.n_threads):
        while (piece := claim(team.members[(thread + i) % loop.n_threads])) >= 0:
            run_piece(loop, piece, thread)
            n_run += 1
    return n_run


cdef inline void run_piece(Loop loop, int64_t piece, int thread) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(loop.n_items * piece // loop.n_pieces,
                      loop.n_items * (piece + 1) // loop.n_pieces):
        loop.task(loop.context, item, thread)


cdef inline int64_t claim(Member* member) noexcept nogil:
    """Take the next of a member's pieces, or return -1 if it has none."""
    cdef int64_t pieces
    while True:
        pieces = atomic_read(&member.pieces)
        if pieces >> 32 == pieces & 0x7FFFFFFF:
            return -1
        if atomic_replace(&member.pieces, pieces, pieces + (<int64_t>1 << 32)):
            return pieces >> 32


cdef inline void wait(int64_t* spins) noexcept nogil:
    spins[0] += 1
    if spins[0] < SPINS:
        cpu_relax()
    else:
        sched_yield()


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec
