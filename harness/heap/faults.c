/* Keeps our handler for SIGSEGV before the target's own, and keeps the signal from being blocked.
 */
#include "harness/heap/heap.h"

#include <signal.h>
#include <ucontext.h>

#ifdef __x86_64__
#define INSTRUCTION_POINTER REG_RIP
#else
#define INSTRUCTION_POINTER REG_EIP
#endif

#define FAULT_WAS_WRITE 2

static int (*next_sigaction)(int, const struct sigaction *, struct sigaction *);
static struct sigaction wanted;
static bool is_catching;

static void on_fault(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct sigaction own = wanted;
    if (info->si_code > 0)
        blocks_judge_fault((uintptr_t)info->si_addr,
                           registers[REG_ERR] & FAULT_WAS_WRITE ? HEAP_WRITE : HEAP_READ,
                           (uintptr_t)registers[INSTRUCTION_POINTER]);
    if (own.sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (own.sa_handler == SIG_DFL || own.sa_handler == SIG_IGN) {
        blocks_check(); /* an overflow may be what led here */
        next_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
        return;
    }
    if ((unsigned)own.sa_flags & SA_RESETHAND)
        wanted.sa_handler = SIG_DFL;
    own.sa_sigaction(number, info, context);
}

static int stand_before(struct sigaction action)
{
    wanted = action;
    action.sa_sigaction = on_fault;
    action.sa_flags = (int)((unsigned)action.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    return next_sigaction(SIGSEGV, &action, NULL);
}

void faults_catch(void)
{
    struct sigaction action;
    find_next(&next_sigaction, "sigaction");
    is_catching = next_sigaction(SIGSEGV, NULL, &action) == 0 && stand_before(action) == 0;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
    find_next(&next_sigaction, "sigaction");
    if (number != SIGSEGV || !is_catching)
        return next_sigaction(number, action, earlier);
    struct sigaction before = wanted;
    int result = action ? stand_before(*action) : 0;
    if (earlier)
        *earlier = before;
    return result;
}

#define SETS_HANDLER(name, flags)                                                                  \
    EXPORTED sighandler_t name(int number, sighandler_t handler)                                   \
    {                                                                                              \
        static __typeof__(name) *next;                                                             \
        sighandler_t before = wanted.sa_handler;                                                   \
        find_next(&next, #name);                                                                   \
        if (number != SIGSEGV || !is_catching)                                                     \
            return next(number, handler);                                                          \
        stand_before((struct sigaction){.sa_handler = handler, .sa_flags = (int)(flags)});         \
        return before;                                                                             \
    }

SETS_HANDLER(signal, SA_RESTART)
SETS_HANDLER(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#define SETS_MASK(name)                                                                            \
    EXPORTED int name(int how, const sigset_t *set, sigset_t *earlier)                             \
    {                                                                                              \
        static __typeof__(name) *next;                                                             \
        sigset_t without;                                                                          \
        find_next(&next, #name);                                                                   \
        if (!set || how == SIG_UNBLOCK || !is_catching)                                            \
            return next(how, set, earlier);                                                        \
        without = *set;                                                                            \
        sigdelset(&without, SIGSEGV);                                                              \
        return next(how, &without, earlier);                                                       \
    }

SETS_MASK(sigprocmask)
SETS_MASK(pthread_sigmask)
