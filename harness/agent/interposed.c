/* Functions of the C library that the target reaches through us. */
#include "harness/agent/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRCTL_64 157 /* events have the numbers of x86-64 */

static int (*next_close)(int);

void find_next(void *function, const char *name)
{
    void *symbol;
    memcpy(&symbol, function, sizeof symbol);
    symbol = symbol ? symbol : dlsym(RTLD_NEXT, name);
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
    void (*next)(int) = NULL;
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
        snapshot_give_up(LASTING_SETTING, PRCTL_64);
    return (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
}

EXPORTED int dlclose(void *handle)
{
    int (*next)(void *) = NULL;
    find_next(&next, "dlclose");
    int result = next(handle);
    if (agent.keeper)
        agent.platform->after_dlclose();
    return result;
}

static void end_run(int exit_code)
{
    faults_before_exit();
    snapshot_end_run(exit_code);
}

EXPORTED void _exit(int exit_code)
{
    end_run(exit_code);
    for (;;)
        syscall(SYS_exit_group, exit_code);
}

EXPORTED void _Exit(int exit_code)
{
    _exit(exit_code);
}

static void after_exit_handlers(int exit_code, void *unused)
{
    (void)unused;
    fcloseall(); /* what exit would do next */
    end_run(exit_code);
}

static int (*next_on_exit)(void (*)(int, void *), void *);

/* The handler that is registered first runs last, and a library may come before our constructor. */
void interposed_hook_exit(void)
{
    if (next_on_exit)
        return;
    find_next(&next_on_exit, "on_exit");
    next_on_exit(after_exit_handlers, NULL);
}

EXPORTED int on_exit(void (*handler)(int, void *), void *argument)
{
    interposed_hook_exit();
    return next_on_exit(handler, argument);
}

EXPORTED int add_exit_handler(void (*handler)(void *), void *argument,
                              void *module) __asm__("__cxa_atexit");

int add_exit_handler(void (*handler)(void *), void *argument, void *module)
{
    static int (*next)(void (*)(void *), void *, void *);
    interposed_hook_exit();
    find_next(&next, "__cxa_atexit");
    return next(handler, argument, module);
}
