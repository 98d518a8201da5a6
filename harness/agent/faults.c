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
    struct fault fault;
    const volatile int *mark; /* in our handler's frame; NULL if there is no such fault */
} handling;

static void adopt(int number);

static struct fault describe_fault(const siginfo_t *info, const greg_t *registers)
{
#ifdef __x86_64__
    static const uint8_t order[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
#else
    static const uint8_t order[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX,
                                    REG_ESP, REG_EBP, REG_ESI, REG_EDI};
#endif
    struct fault fault = {.known = FAULT_REGISTERS,
                          .signal = (uint64_t)info->si_signo,
                          .code = (uint64_t)info->si_code,
                          .address = (uintptr_t)info->si_addr,
                          .page_error = (uintptr_t)registers[REG_ERR],
                          .handler = (uintptr_t)wanted[info->si_signo].sa_handler};
    if (info->si_code > 0)
        fault.known |=
            FAULT_CAUSE | (registers[REG_TRAPNO] == PAGE_FAULT_TRAP ? FAULT_PAGE_ERROR : 0);
    for (size_t i = 0; i < sizeof order; i++)
        fault.registers[i] = (uintptr_t)registers[order[i]];
    return fault;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    struct sigaction own = wanted[number];
    bool is_crash = info->si_code > 0 || info->si_pid == getpid();
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct fault fault = describe_fault(info, registers);
    struct event crash = {.pid = getpid(),
                          .value = number,
                          .address = (uintptr_t)registers[INSTRUCTION_POINTER],
                          .tid = gettid()};
    if (own.sa_handler == SIG_DFL) {
        if (is_crash)
            send_crash(agent_send_event, crash, &fault);
        next_sigaction(number, &own, NULL);
        raise(number);
        return;
    }
    if ((unsigned)own.sa_flags & SA_RESETHAND)
        adopt(number);

    struct handling outer = handling;
    volatile int mark = MARK;
    if (is_crash && is_fault_signal(number))
        handling = (struct handling){crash, fault, &mark};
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
        send_crash(agent_send_event, handling.crash, &handling.fault);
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
