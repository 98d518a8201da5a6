/* Acts whose signal handlers read or edit the registers of what they interrupted. */
#include "acts.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define CARRY_FLAG 1
#define DIRECTION_FLAG 0x400
#define SYSCALL_SIZE 2

static mcontext_t seen;
static siginfo_t seen_info;
static volatile greg_t resume_at;
static volatile int interrupted;
static int pipe_ends[2];

static greg_t *registers_of(void *context)
{
    return ((ucontext_t *)context)->uc_mcontext.gregs;
}

static void look_and_resume(int number, siginfo_t *info, void *context)
{
    (void)number;
    seen = ((ucontext_t *)context)->uc_mcontext;
    seen_info = *info;
    registers_of(context)[REG_RIP] = resume_at;
}

static void read_context(void)
{
    greg_t place;
    handle(SIGSEGV, look_and_resume, 0);
    __asm__ volatile("lea 2f(%%rip), %0; mov %0, %1; lea 1f(%%rip), %0;"
                     "mov $11, %%r11; mov $10, %%r10; mov $1, %%ecx; stc; std;"
                     "1: mov %%r11, 8(%%rcx); 2: cld"
                     : "=&r"(place), "=m"(resume_at)
                     :
                     : "rcx", "r10", "r11", "cc", "memory");
    SHOW(seen.gregs[REG_RIP] - place);
    SHOW(seen.gregs[REG_R11]);
    SHOW(seen.gregs[REG_R10]);
    SHOW(seen.gregs[REG_RCX]);
    SHOW(seen.gregs[REG_EFL] & (CARRY_FLAG | DIRECTION_FLAG));
    SHOW(seen_info.si_addr);
    SHOW(seen_info.si_code);
}

static void edit(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = registers_of(context);
    registers[REG_RIP] += 2;
    registers[REG_R11] *= 3;
    registers[REG_RCX] = 7;
    registers[REG_EFL] |= CARRY_FLAG;
    ((ucontext_t *)context)->uc_mcontext.fpregs->_xmm[3].element[0] = 33;
}

static void edit_context(void)
{
    long r11, rcx = 0, xmm3;
    char carry;
    handle(SIGILL, edit, 0);
    __asm__ volatile("mov $5, %%r11; pxor %%xmm3, %%xmm3; clc; ud2;"
                     "setc %3; mov %%r11, %0; movq %%xmm3, %2"
                     : "=r"(r11), "+c"(rcx), "=r"(xmm3), "=r"(carry)
                     :
                     : "r11", "xmm3", "cc", "memory");
    SHOW(r11);
    SHOW(rcx);
    SHOW(xmm3);
    SHOW(carry);
}

static void after_system_call(void)
{
    long result = SYS_kill, place, rcx;
    handle(SIGUSR1, look_and_resume, 0);
    __asm__ volatile("lea 1f(%%rip), %1; mov %1, %3; syscall; 1:"
                     : "+a"(result), "=&r"(place), "=&c"(rcx), "=m"(resume_at)
                     : "D"(getpid()), "S"(SIGUSR1)
                     : "r11", "memory");
    SHOW(result);
    SHOW(rcx - place);
    SHOW(seen.gregs[REG_RIP] - place);
    SHOW(seen.gregs[REG_RCX] - place);
    SHOW(seen_info.si_pid == getpid());
}

static void every_millisecond(void (*handler)(int, siginfo_t *, void *), int flags)
{
    handle(SIGALRM, handler, flags);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}

static void stop_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* The kernel has put the thread back on its SYSCALL instruction. */
static void feed_waiting_read(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const greg_t *registers = registers_of(context);
    if (registers[REG_RIP] == resume_at - SYSCALL_SIZE && registers[REG_RCX] == resume_at &&
        registers[REG_RAX] == SYS_read && ++interrupted == 3 && write(pipe_ends[1], "x", 1) != 1)
        abort();
}

static long read_pipe(int flags)
{
    long result = SYS_read, scratch;
    char byte;
    if (pipe(pipe_ends) != 0)
        abort();
    every_millisecond(feed_waiting_read, flags);
    __asm__ volatile("lea 1f(%%rip), %1; mov %1, %2; syscall; 1:"
                     : "+a"(result), "=&r"(scratch), "=m"(resume_at)
                     : "D"(pipe_ends[0]), "S"(&byte), "d"(1)
                     : "rcx", "r11", "memory");
    stop_timer();
    return result;
}

static void restart_call(void)
{
    SHOW(read_pipe(SA_RESTART));
}

static void interrupt_call(void)
{
    SHOW(read_pipe(0) == -EINTR);
}

static void leave_loop(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = registers_of(context);
    if (registers[REG_RIP] == resume_at - 2 || registers[REG_RIP] == resume_at - 3) {
        registers[REG_RIP] = resume_at;
        interrupted++;
    }
}

/* As Go takes a goroutine out of a loop that makes no calls. */
static void preempt(void)
{
    long scratch;
    every_millisecond(leave_loop, 0);
    __asm__ volatile("lea 2f(%%rip), %0; mov %0, %1; 1: jmp 1b; 2:"
                     : "=&r"(scratch), "=m"(resume_at));
    __asm__ volatile("lea 2f(%%rip), %0; mov %0, %1; lea 1f(%%rip), %%r11; 1: jmp *%%r11; 2:"
                     : "=&r"(scratch), "=m"(resume_at)
                     :
                     : "r11");
    stop_timer();
    SHOW(interrupted);
}

#ifdef __GLIBC__ /* the system's unwinder does not link with musl */
static _Unwind_Reason_Code look_for_place(struct _Unwind_Context *frame, void *place)
{
    interrupted += _Unwind_GetIP(frame) == (uintptr_t)place;
    return _URC_NO_REASON;
}

static void walk_stack(int number, siginfo_t *info, void *context)
{
    (void)number;
    _Unwind_Backtrace(look_for_place, info->si_addr);
    registers_of(context)[REG_RIP] += 2;
}

/* The unwinder must find its way through the signal's frame. */
static void unwind(void)
{
    handle(SIGILL, walk_stack, 0);
    __asm__ volatile("ud2" : : : "memory");
    SHOW(interrupted);
}
#else
static void unwind(void)
{
}
#endif

const struct act context_acts[] = {
    {"read-context", read_context},
    {"edit-context", edit_context},
    {"after-system-call", after_system_call},
    {"restart-call", restart_call},
    {"interrupt-call", interrupt_call},
    {"preempt", preempt},
    {"unwind", unwind},
    {0},
};
