/* A user's allowance is used first, and what is over it counts against the process's own limit. */
#include "tests/harness/hardware/model/model.h"

#include <stdio.h>
#include <stdlib.h>

static long from_allowance, from_own;

/* The file holds the sum over all processes, which the tests start one after another. */
static long add_to_user(long kib)
{
    const char *path = getenv("MODEL_LOCKED");
    FILE *file = path ? fopen(path, "r+e") : NULL;
    from_allowance += kib;
    if (!file)
        return from_allowance;
    char text[32];
    long total = kib + (fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0);
    rewind(file);
    fprintf(file, "%20ld\n", total);
    fclose(file);
    return total;
}

bool locking_charge(size_t size)
{
    long allowance =
        model_setting("MODEL_MLOCK_KB", MODEL_MLOCK_KB) * model_setting("MODEL_CPUS", 1);
    long wanted = (long)(size >> 10), left = allowance - add_to_user(0);
    long over = wanted > left ? wanted - left : 0;
    if (from_own + over > model_setting("MODEL_RLIMIT_KB", 0))
        return false;
    from_own += over;
    add_to_user(wanted - over);
    return true;
}

void locking_refund_all(void)
{
    add_to_user(-from_allowance);
    from_own = 0;
}
