/* What Cython cannot say about the machine: CPU features and atomics. */
#pragma once

#ifdef __x86_64__
#define cpu_has(feature) __builtin_cpu_supports(feature)
#define cpu_relax() __builtin_ia32_pause()
#else
#define cpu_has(feature) 0
#define cpu_relax() ((void)0)
#endif
#define cpu_has_avx2() (cpu_has("avx2") && cpu_has("fma") && cpu_has("bmi2"))
#define cpu_has_avx512() (cpu_has("avx512bw") && cpu_has("avx512dq") && cpu_has("avx512vl"))

#define atomic_read(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define atomic_write(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define atomic_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_ACQ_REL)
#define atomic_replace(p, old, new_) __sync_bool_compare_and_swap(p, old, new_)
