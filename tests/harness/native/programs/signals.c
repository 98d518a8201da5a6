/* Acts with the masks, flags and stacks of signals. */
#include "acts.h"

#include <errno.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_PAGES 32

static char *signal_stack;
static sigjmp_buf recovery;
static volatile int depth;
static volatile char *volatile nowhere;

static int is_blocked(int number)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, number);
}

static void change_mask(int how, int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(how, &one, NULL);
}

static void use_signal_stack(int protection)
{
    signal_stack = map_pages(STACK_PAGES, protection);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = STACK_PAGES * PAGE}, NULL);
}

static void show_stack(int number, siginfo_t *info, void *context)
{
    (void)info;
    stack_t now;
    sigaltstack(NULL, &now);
    SHOW(now.ss_flags);
    SHOW(now.ss_sp == signal_stack);
    SHOW(((ucontext_t *)context)->uc_stack.ss_sp == signal_stack);
    SHOW((uintptr_t)__builtin_frame_address(0) - (uintptr_t)signal_stack < STACK_PAGES * PAGE);
    if (number == SIGUSR1) {
        SHOW(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) ? errno : 0);
        raise(SIGUSR2);
    }
}

static void alternate_stack(void)
{
    stack_t before;
    sigaltstack(NULL, &before);
    SHOW(before.ss_flags);
    use_signal_stack(PROT_READ | PROT_WRITE);
    handle(SIGUSR1, show_stack, SA_ONSTACK);
    handle(SIGUSR2, show_stack, 0);
    raise(SIGUSR1);
    raise(SIGUSR2);
    sigaltstack(&before, NULL);
}

static void show_mask(int number, siginfo_t *info, void *context)
{
    sigset_t *on_return = &((ucontext_t *)context)->uc_sigmask;
    printf("signal %d with %d: blocked %d %d, before %d\n", number,
           info->si_code == SI_QUEUE ? info->si_value.sival_int : info->si_code, is_blocked(number),
           is_blocked(SIGSEGV), sigismember(on_return, SIGHUP));
    sigaddset(on_return, SIGHUP);
}

static void masks(void)
{
    struct sigaction action = {.sa_sigaction = show_mask, .sa_flags = SA_SIGINFO}, old;
    sigaddset(&action.sa_mask, SIGSEGV);
    sigaction(SIGUSR1, &action, &old);
    SHOW(old.sa_handler == SIG_DFL);
    raise(SIGUSR1);
    SHOW(is_blocked(SIGHUP));

    handle(SIGUSR2, show_mask, SA_NODEFER | (int)SA_RESETHAND);
    sigaction(SIGUSR2, NULL, &old);
    SHOW(old.sa_sigaction == show_mask);
    SHOW(old.sa_flags & (SA_NODEFER | SA_ONSTACK | SA_RESTART | SA_SIGINFO));
    raise(SIGUSR2);
    sigaction(SIGUSR2, NULL, &old);
    SHOW(old.sa_handler == SIG_DFL);
    SHOW(sigaction(SIGKILL, &action, NULL));
}

static void pending(void)
{
    sigset_t none, waiting;
    sigemptyset(&none);
    handle(SIGRTMIN + 2, show_mask, 0);
    change_mask(SIG_BLOCK, SIGRTMIN + 2);
    for (int value = 0; value < 3; value++)
        sigqueue(getpid(), SIGRTMIN + 2, (union sigval){.sival_int = value});
    SHOW(sigsuspend(&none));
    SHOW(is_blocked(SIGRTMIN + 2));
    change_mask(SIG_UNBLOCK, SIGRTMIN + 2);

    /* A signal of a fault's kind waits like any other if it was sent. */
    handle(SIGSEGV, show_mask, 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    raise(SIGSEGV);
    sigpending(&waiting);
    SHOW(sigismember(&waiting, SIGSEGV));
    change_mask(SIG_UNBLOCK, SIGSEGV);
    signal(SIGBUS, SIG_IGN);
    SHOW(raise(SIGBUS));
}

static int recurse(void) /* NOLINT(misc-no-recursion) */
{
    volatile char room[4 * PAGE];
    room[0] = 1;
    return ++depth < 0 ? 0 : recurse() + room[0];
}

static void recover(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    siglongjmp(recovery, number);
}

static void survive_overflow(void)
{
    use_signal_stack(PROT_READ | PROT_WRITE);
    handle(SIGSEGV, recover, SA_ONSTACK);
    for (volatile int round = 0; round < 2; round++)
        if (sigsetjmp(recovery, 1) == 0)
            recurse();
    SHOW(depth > 100);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void overflow(void)
{
    handle(SIGSEGV, recover, 0);
    recurse();
}

static void unusable_stack(void)
{
    signal(SIGSEGV, SIG_DFL);
    use_signal_stack(PROT_NONE);
    handle(SIGUSR1, show_mask, SA_ONSTACK);
    raise(SIGUSR1);
}

static void blocked_fault(void)
{
    handle(SIGSEGV, show_mask, 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    *nowhere = 1;
}

static void ignored_fault(void)
{
    signal(SIGILL, SIG_IGN);
    __builtin_trap();
}

const struct act signal_acts[] = {
    {"alternate-stack", alternate_stack},
    {"masks", masks},
    {"pending", pending},
    {"survive-overflow", survive_overflow},
    {"overflow", overflow},
    {"unusable-stack", unusable_stack},
    {"blocked-fault", blocked_fault},
    {"ignored-fault", ignored_fault},
    {0},
};
