/* Scenes with signals, handled and fatal. */
#include "scenes.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static sigjmp_buf recovery;
static volatile int zero, ticks;
static volatile char *volatile nowhere, *guarded;

static __attribute__((noinline)) void on_signal(int number)
{
    wander((unsigned)number, 5);
    ticks++;
}

static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

static void kill_from_own_code(int number)
{
    long call = SYS_kill, pid = getpid();
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(call) : "D"(pid), "S"(number) : "rcx", "r11", "memory");
#else
    __asm__ volatile("int $0x80" : "+a"(call) : "b"(pid), "c"(number) : "memory");
#endif
}

/* The handler has run as a plain function before it becomes one. */
static void signals(int count)
{
    on_signal(0);
    handle(SIGUSR1, on_signal);
    for (int i = 0; i < count; i++) {
        raise(SIGUSR1);
        kill_from_own_code(SIGUSR1);
        on_signal(SIGUSR1);
    }
}

static void two_at_once(int unused)
{
    (void)unused;
    sigset_t both, mask;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    handle(SIGUSR1, on_signal);
    handle(SIGUSR2, on_signal);
    sigprocmask(SIG_BLOCK, &both, &mask);
    raise(SIGUSR1);
    raise(SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

__attribute__((noinline)) void crash(int how)
{
    ticks++;
    if (how == 0)
        *nowhere = 1;
    else if (how == 1)
        ticks = ticks / zero;
    else if (how == 2)
        __builtin_trap();
    else if (how == 3)
        abort();
    else if (how == 4)
        ((void (*)(void))(size_t)zero)();
    else
        kill_from_own_code(SIGTERM);
    ticks++;
}

static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;

static void *crash_in_thread(void *how)
{
    pthread_mutex_lock(&busy); /* until the other thread has left our code */
    crash(*(int *)how);
    return NULL;
}

static void thread_crash(int how)
{
    pthread_t thread;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&busy);
    pthread_create(&thread, NULL, crash_in_thread, &how);
    for (;;)
        pthread_cond_wait(&never, &busy);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void survive(int how)
{
    static const int faults[] = {SIGSEGV, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        handle(faults[i], recover);
    if (sigsetjmp(recovery, 1) == 0)
        crash(how);
    wander(3, 5);
}

static void unguard(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    mprotect(info->si_addr, 4096, PROT_READ | PROT_WRITE);
}

/* The instruction that faulted runs again. */
static void resume(int count)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unguard, .sa_flags = SA_SIGINFO}, NULL);
    guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < count; i++) {
        mprotect((void *)guarded, 4096, PROT_NONE);
        ticks++;
        *guarded = 1;
    }
}

/* It has no edge, so the edges of a run do not depend on how often it ran. */
static void on_tick(int number)
{
    __asm__ volatile("" : : "r"(number));
}

static void timer(int microseconds)
{
    handle(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

const struct scene signal_scenes[] = {
    {"signals", signals}, {"two-signals", two_at_once},
    {"crash", crash},     {"thread-crash", thread_crash},
    {"survive", survive}, {"resume", resume},
    {"timer", timer},     {0},
};
