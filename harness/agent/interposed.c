/* Functions of the C library that the target reaches through us. */
#include "harness/agent/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*next_close)(int);

static void find_next(void *function, const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    memcpy(function, &symbol, sizeof symbol);
}

/* Now, or each run would look it up again. */
static __attribute__((constructor)) void find_close(void)
{
    find_next(&next_close, "close");
}

/* These three hide our descriptors from a program that closes all it has. */

EXPORTED int close(int fd)
{
    if (agent_owns(fd)) {
        errno = EBADF;
        return -1;
    }
    if (!next_close)
        find_close();
    return next_close(fd);
}

EXPORTED int close_range(unsigned first, unsigned last, int flags)
{
    for (unsigned own; (own = agent_next_owned(first)) <= last && own != UINT_MAX;
         first = own + 1) {
        if (own > first && syscall(SYS_close_range, first, own - 1, flags) != 0)
            return -1;
        if (own == last)
            return 0;
    }
    return (int)syscall(SYS_close_range, first, last, flags);
}

EXPORTED void closefrom(int first)
{
    void (*next)(int);
    if (close_range(first > 0 ? (unsigned)first : 0, UINT_MAX, 0) == 0)
        return;
    find_next(&next, "closefrom"); /* before Linux 5.9 */
    next(first);
}

/* Seccomp and Landlock begin with one of these. They would confine the later runs, and may kill us
 * for the calls that put a snapshot back. */
EXPORTED int prctl(int option, ...)
{
    unsigned long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++)
        values[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
        snapshot_give_up(LASTING_SETTING);
    return (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
}

EXPORTED int dlclose(void *handle)
{
    int (*next)(void *);
    find_next(&next, "dlclose");
    int result = next(handle);
    if (agent.keeper)
        agent.platform->after_dlclose();
    return result;
}
