#include "libdecode/coverage/loops.h"

const struct loops *loops_at_rank(size_t rank)
{
#ifdef __x86_64__
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");

    if (has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2") && !rank--)
        return &loops_avx512;
    if (has_avx2 && !rank--)
        return &loops_avx2;
#endif
    return rank ? NULL : &loops_scalar;
}
