/* On the CPU, finds the crashes that the worker's wait status does not show. A handler of ours
 * stands before each of the target's own for a fault, and in a child also where it has none. */
#undef _FORTIFY_SOURCE /* which gives the jumps below other names */
#include "harness/agent/agent.h"

#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define SIGNAL_STACK_SIZE 65536
#define DEEPEST_HANDLER (1 << 20)
#define MARK 0x5ca1ab1e

static int (*next_sigaction)(int, const struct sigaction *, struct sigaction *);
static bool watching, in_worker, in_child;
static struct sigaction wanted[SIGSYS + 1]; /* where the kernel has our handler */

/* The fault whose handler this thread is in. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct handling {
    struct event crash;
    const volatile int *mark; /* in our handler's frame; NULL if there is no such fault */
} handling;

static void adopt(int number);

static void on_signal(int number, siginfo_t *info, void *context)
{
    struct sigaction own = wanted[number];
    bool is_crash = info->si_code > 0 || info->si_pid == getpid();
    struct event crash = {
        .type = EVENT_CRASHED,
        .pid = getpid(),
        .value = number,
        .address = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[INSTRUCTION_POINTER],
        .tid = gettid()};
    if (own.sa_handler == SIG_DFL) {
        if (is_crash)
            agent_send_event(crash);
        next_sigaction(number, &own, NULL);
        raise(number);
        return;
    }
    if ((unsigned)own.sa_flags & SA_RESETHAND)
        adopt(number);

    struct handling outer = handling;
    volatile int mark = MARK;
    if (is_crash && is_fault_signal(number))
        handling = (struct handling){crash, &mark};
    own.sa_sigaction(number, info, context);
    handling = outer;
}

static void adopt(int number)
{
    struct sigaction action;
    if (!watching || !is_crash_signal(number) || next_sigaction(number, NULL, &action) != 0 ||
        action.sa_sigaction == on_signal || action.sa_handler == SIG_IGN ||
        (action.sa_handler == SIG_DFL ? !in_child : !is_fault_signal(number)))
        return;
    wanted[number] = action;
    action.sa_flags |= SA_SIGINFO | (action.sa_handler == SIG_DFL ? SA_ONSTACK : 0);
    action.sa_sigaction = on_signal;
    next_sigaction(number, &action, NULL);
}

static void adopt_all(void)
{
    for (int number = 1; number <= SIGSYS; number++)
        adopt(number);
}

static void after_fork(void)
{
    stack_t stack;
    handling.mark = NULL;
    if (!in_worker)
        return;
    in_child = true;
    adopt_all();
    /* Or a child that overflows its stack would die unheard. */
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE)) {
        stack = (stack_t){.ss_sp = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                          .ss_size = SIGNAL_STACK_SIZE};
        if (stack.ss_sp != MAP_FAILED)
            sigaltstack(&stack, NULL);
    }
}

void faults_watch(void)
{
    find_next(&next_sigaction, "sigaction");
    watching = true;
    pthread_atfork(NULL, NULL, after_fork);
    adopt_all();
}

void faults_start_runs(void)
{
    in_worker = true;
}

/* The mark and the depth are for a handler that was left by an exception. */
void faults_before_exit(void)
{
    uintptr_t depth = (uintptr_t)handling.mark - (uintptr_t)__builtin_frame_address(0);
    if (handling.mark && depth < DEEPEST_HANDLER && *handling.mark == MARK)
        agent_send_event(handling.crash);
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
    find_next(&next_sigaction, "sigaction");
    if (next_sigaction(number, action, earlier) != 0)
        return -1;
    if (earlier && earlier->sa_sigaction == on_signal && is_crash_signal(number))
        *earlier = wanted[number];
    if (action)
        adopt(number);
    return 0;
}

static sighandler_t after_signal_call(int number, sighandler_t earlier)
{
    if ((void (*)(void))earlier == (void (*)(void))on_signal && is_crash_signal(number))
        earlier = wanted[number].sa_handler;
    adopt(number);
    return earlier;
}

/* Found at the start, or each run would look it up again. */
#define NEXT(name)                                                                                 \
    static __typeof__(name) *next_##name;                                                          \
    static __attribute__((constructor)) void find_##name(void)                                     \
    {                                                                                              \
        find_next(&next_##name, #name);                                                            \
    }

#define SETS_HANDLER(name)                                                                         \
    NEXT(name)                                                                                     \
    EXPORTED sighandler_t name(int number, sighandler_t handler)                                   \
    {                                                                                              \
        find_##name();                                                                             \
        return after_signal_call(number, next_##name(number, handler));                            \
    }

SETS_HANDLER(signal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)

/* A program recovers from a fault by one of these. */
#define JUMPS(name)                                                                                \
    NEXT(name)                                                                                     \
    EXPORTED void name(jmp_buf place, int value)                                                   \
    {                                                                                              \
        handling.mark = NULL;                                                                      \
        find_##name();                                                                             \
        next_##name(place, value);                                                                 \
        __builtin_unreachable();                                                                   \
    }

void __longjmp_chk(jmp_buf place, int value);
JUMPS(longjmp)
JUMPS(_longjmp)
JUMPS(siglongjmp)
JUMPS(__longjmp_chk)
