# One item of a parallel loop. `thread` is below `n_threads`, and names scratch memory that no other
# task is using. Which thread gets which item is not fixed, so results must not depend on it.
ctypedef void (*Task)(void* context, Py_ssize_t item, int thread) noexcept nogil

# Call `task` for each item below `n_items`, and return when all the calls have ended.
cdef void run_tasks(Task task, void* context, Py_ssize_t n_items, int n_threads) noexcept nogil
