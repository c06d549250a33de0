from libc.stdint cimport int64_t


cdef enum:
    MAX_THREADS = 256  # in one team

# `thread` is below the team's size and names the scratch memory that the task may use.
ctypedef void (*Task)(void* context, Py_ssize_t task, int thread) noexcept nogil
ctypedef void (*Job)(void* context, Team* team) noexcept nogil

cdef struct Queue:
    int64_t tasks  # next << 32 | stop, so that one atomic operation claims a task
    char rest_of_cache_line[56]

cdef struct Team:
    int size
    Task task
    void* context
    int64_t batch  # counts the calls of `run_tasks`; negative once the job has ended
    char rest_of_cache_line[64]
    Queue n_finished
    Queue queues[MAX_THREADS]


cdef void lead_team(Job job, void* context, int n_threads) noexcept nogil
cdef void run_tasks(Team* team, Task task, void* context, Py_ssize_t n_tasks) noexcept nogil
