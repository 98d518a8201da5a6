/* Acts of programs that keep debuggers out, confine themselves, or probe the machine. */
#include "acts.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALIGNMENT_FLAG 0x40000
#define SECCOMP_STRICT 1

static __attribute__((noinline)) int half(int value)
{
    return value / 2;
}

/* More than a stream holds, so the runtime has to call for room. */
static void fill_trace(void)
{
    static int (*volatile call)(int) = half;
    for (int i = 0; i < 80000; i++)
        call(i);
}

static void refuse_debugger(void)
{
    SHOW(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
    SHOW(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
    fill_trace();
}

static void debug_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        fill_trace();
        raise(SIGUSR1);
        _exit(3);
    }
    show_end(child);
    ptrace(PTRACE_CONT, child, NULL, NULL);
    show_end(child);
}

static void allow_few_calls(void)
{
    puts("the first output needs more calls than write");
    SHOW(prctl(PR_SET_SECCOMP, SECCOMP_STRICT));
    fill_trace();
    syscall(SYS_exit, 4);
}

static void check_alignment(void)
{
    long flags, count = 5;
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushf; pushf; orl %2, (%%rsp); popf;"
                     "1: lea 2f(%%rip), %0; jmp *%0; 2: loop 1b;"
                     "pushf; pop %0; popf; lea 128(%%rsp), %%rsp"
                     : "=&r"(flags), "+c"(count)
                     : "i"(ALIGNMENT_FLAG));
    SHOW(flags & ALIGNMENT_FLAG);
}

static void claim_low_memory(void)
{
    char *low = mmap((void *)0x7f000000, 16 << 20, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    SHOW(low[(12 << 20) + 1]);
}

const struct act defence_acts[] = {
    {"refuse-debugger", refuse_debugger},   {"debug-child", debug_child},
    {"allow-few-calls", allow_few_calls},   {"check-alignment", check_alignment},
    {"claim-low-memory", claim_low_memory}, {0},
};
