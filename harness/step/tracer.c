#include "harness/step/tracer.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define CODE_SEGMENT_32 0x23
#define INT3 0xcc
#define TRAP_FLAG 0x100L
#define PUSHF 0x9c
#define POPF 0x9d
#define SYSCALL_SIZE 2
#define CALL_STOP (SIGTRAP | 0x80)
#define TRAP_IN_HANDLER SIGTRAP /* the si_code of a step that entered a signal handler */

#define CALL_HOOK(tracer, name, ...)                                                               \
    ((tracer)->hooks->name ? (tracer)->hooks->name((tracer)->context, __VA_ARGS__) : (void)0)

static bool read_registers(const struct tracee *thread, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_GETREGS, thread->tid, NULL, registers) == 0;
}

/* The kernel steps back over an interrupted system call only after the last stop. */
static bool will_restart(const struct user_regs_struct *registers)
{
    int32_t result = (int32_t)registers->rax; /* ERESTARTSYS and the like */
    return (int32_t)registers->orig_rax >= 0 &&
           ((result <= -512 && result >= -514) || result == -516);
}

/* One word nearly always does. Aligned ones never reach into the next page, which may be unmapped.
 */
static void read_code(struct tracee *thread)
{
    errno = 0;
    long words[BRANCH_BYTES / sizeof(long) + 1] = {
        ptrace(PTRACE_PEEKTEXT, thread->tid, thread->ip, NULL)};
    uint64_t skew = 0;
    if (errno || branch_bytes_read((const uint8_t *)words, thread->bits) > sizeof(long)) {
        skew = thread->ip % sizeof(long);
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            words[i] =
                ptrace(PTRACE_PEEKTEXT, thread->tid, thread->ip - skew + i * sizeof(long), NULL);
    }
    memcpy(thread->code, (const uint8_t *)words + skew, sizeof thread->code);
}

static void fetch(struct tracee *thread, const struct user_regs_struct *registers)
{
    thread->ip = registers->rip - (will_restart(registers) ? SYSCALL_SIZE : 0);
    thread->bits = registers->cs == CODE_SEGMENT_32 ? 32 : 64;

    read_code(thread);
    thread->branch = branch_classify(thread->code, thread->bits);
}

static void resume(struct tracee *thread, int signal)
{
    thread->running_free = !thread->in_step && (!thread->wanted || thread->breakpoint);
    bool to_call = thread->stops_at_calls && !thread->breakpoint;
    enum __ptrace_request freely = to_call ? PTRACE_SYSCALL : PTRACE_CONT;
    ptrace(thread->running_free ? freely : PTRACE_SINGLESTEP, thread->tid, NULL, (long)signal);
}

/* After a step over POPF the kernel takes the trap flag for the program's own, and never clears it.
 * So this does what the instruction would. */
static bool pop_flags(const struct tracee *thread, struct user_regs_struct *registers)
{
    if (thread->code[0] != POPF || thread->ip != registers->rip)
        return false;
    errno = 0;
    registers->eflags = (uint32_t)ptrace(PTRACE_PEEKDATA, thread->tid, registers->rsp, NULL);
    registers->rsp += thread->bits / 8;
    registers->rip++;
    return !errno && ptrace(PTRACE_SETREGS, thread->tid, NULL, registers) == 0;
}

/* Resumes a thread that is between two instructions. */
static void go_on(struct tracer *tracer, struct tracee *thread, struct user_regs_struct *registers,
                  int signal)
{
    thread->in_step = false;
    while (thread->wanted && !thread->breakpoint && !thread->in_step) {
        fetch(thread, registers);
        if (signal != SIGTRAP && signal != SIGSYS && pop_flags(thread, registers)) {
            CALL_HOOK(tracer, stepped, thread, registers->rip);
            continue;
        }
        CALL_HOOK(tracer, fetched, thread);
        thread->in_step = !thread->breakpoint;
    }
    resume(thread, signal);
}

static bool swap_byte(const struct tracee *thread, uint64_t address, uint8_t *byte)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, thread->tid, address, NULL);
    uint8_t old = (uint8_t)word;
    if (errno || ptrace(PTRACE_POKETEXT, thread->tid, address, (word & ~0xffL) | *byte) != 0)
        return false;
    *byte = old;
    return true;
}

bool tracer_skip_to(struct tracee *thread, uint64_t address)
{
    thread->replaced_byte = INT3;
    /* If another thread has its breakpoint there, this one would put that back for good. */
    if (!swap_byte(thread, address, &thread->replaced_byte) || thread->replaced_byte == INT3)
        return false;
    thread->breakpoint = address;
    return true;
}

static void leave_breakpoint(struct tracee *thread, struct user_regs_struct *registers)
{
    swap_byte(thread, thread->breakpoint, &thread->replaced_byte);
    registers->rip = thread->breakpoint;
    ptrace(PTRACE_SETREGS, thread->tid, NULL, registers);
    thread->last_breakpoint = thread->breakpoint;
    thread->breakpoint = 0;
}

uint64_t tracer_entry_point(const struct tracee *thread)
{
    struct user_regs_struct registers;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", thread->tid);
    FILE *vector = read_registers(thread, &registers) ? fopen(path, "re") : NULL;
    if (!vector)
        return 0;

    size_t width = registers.cs == CODE_SEGMENT_32 ? 4 : 8;
    uint64_t type = 0, value = 0;
    while (type != AT_ENTRY && fread(&type, width, 1, vector) && fread(&value, width, 1, vector))
        continue;
    fclose(vector);
    return type == AT_ENTRY ? value : 0;
}

static bool has_entered_kernel(const struct tracee *thread,
                               const struct user_regs_struct *registers)
{
    return thread->in_step && thread->branch.kind == BRANCH_KERNEL && registers->rip != thread->ip;
}

static bool is_others_breakpoint(const struct tracer *tracer, const struct tracee *thread,
                                 uint64_t address)
{
    for (const struct tracee *other = tracer->threads; other; other = other->next)
        if (other != thread && (other->breakpoint == address || other->last_breakpoint == address))
            return true;
    return false;
}

static void hide_trap_flag(const struct tracee *thread, uint64_t address)
{
    long flags = ptrace(PTRACE_PEEKDATA, thread->tid, address, NULL);
    ptrace(PTRACE_POKEDATA, thread->tid, address, flags & ~TRAP_FLAG);
}

/* True if a SIGTRAP is ours, and not for the program. */
static bool handle_trap(struct tracer *tracer, struct tracee *thread,
                        struct user_regs_struct *registers)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) != 0)
        return true;
    bool ran = false, ours = true;

    if (info.si_code == TRAP_TRACE) {
        bool repeats = thread->branch.kind == BRANCH_NONE && registers->rip == thread->ip;
        ran = thread->in_step && !repeats;
        if (ran && thread->code[0] == PUSHF)
            hide_trap_flag(thread, registers->rsp);
        ours = thread->in_step;              /* else the program steps itself */
    } else if (info.si_code == TRAP_BRKPT) { /* a system call has returned */
        ran = thread->in_step && thread->branch.kind == BRANCH_KERNEL;
    } else if (thread->breakpoint && registers->rip == thread->breakpoint + 1) {
        leave_breakpoint(thread, registers);
    } else if (info.si_code == SI_KERNEL &&
               is_others_breakpoint(tracer, thread, registers->rip - 1)) {
        registers->rip--; /* to try again, until the other has taken it away */
        ptrace(PTRACE_SETREGS, thread->tid, NULL, registers);
    } else if (info.si_code != TRAP_IN_HANDLER) {
        ours = false;
        ran = info.si_code == SI_KERNEL && has_entered_kernel(thread, registers);
    }
    if (ran) {
        CALL_HOOK(tracer, stepped, thread, registers->rip);
        thread->in_step = false;
    }
    return ours;
}

static void handle_signal(struct tracer *tracer, struct tracee *thread, int signal)
{
    struct user_regs_struct registers;
    if (!read_registers(thread, &registers))
        return;
    if (signal == SIGTRAP && handle_trap(tracer, thread, &registers))
        signal = 0;
    else if (thread->in_step)
        CALL_HOOK(tracer, diverted, thread);
    go_on(tracer, thread, &registers, signal);
}

/* The stop on the way into the kernel is the one with ENOSYS for a result. */
static void handle_call(struct tracer *tracer, struct tracee *thread)
{
    struct user_regs_struct registers;
    if (!read_registers(thread, &registers))
        return;
    if ((int32_t)registers.rax == -ENOSYS) {
        resume(thread, 0);
        return;
    }
    CALL_HOOK(tracer, returned, thread);
    go_on(tracer, thread, &registers, 0);
}

struct tracee *tracer_find(const struct tracer *tracer, pid_t tid)
{
    struct tracee *thread = tracer->threads;
    while (thread && thread->tid != tid)
        thread = thread->next;
    return thread;
}

/* A thread that cannot be followed is killed, rather than miscounted. */
static struct tracee *find_or_add(struct tracer *tracer, pid_t tid)
{
    struct tracee *thread = tracer_find(tracer, tid);
    if (thread)
        return thread;
    thread = malloc(sizeof *thread);
    if (!thread) {
        kill(tid, SIGKILL);
        return NULL;
    }
    *thread = (struct tracee){
        .next = tracer->threads, .tid = tid, .stops_at_calls = tracer->hooks->returned != NULL};
    tracer->threads = thread;
    return thread;
}

static void forget(struct tracer *tracer, struct tracee *thread, int status)
{
    if (thread->in_step)
        CALL_HOOK(tracer, diverted, thread);
    CALL_HOOK(tracer, ended, thread, status);
    struct tracee **link = &tracer->threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    free(thread);
}

static void handle_pause(struct tracer *tracer, struct tracee *thread)
{
    struct user_regs_struct registers;
    thread->held = !thread->announced;
    if (thread->held)
        return;
    if (thread->in_step)
        resume(thread, 0);
    else if (read_registers(thread, &registers))
        go_on(tracer, thread, &registers, 0);
}

static pid_t event_tid(const struct tracee *thread)
{
    unsigned long tid = 0;
    ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &tid);
    return (pid_t)tid;
}

static void handle_birth(struct tracer *tracer, const struct tracee *parent)
{
    pid_t tid = event_tid(parent);
    struct tracee *child = tid > 0 ? find_or_add(tracer, tid) : NULL;
    if (!child)
        return;
    child->wanted = parent->wanted;
    child->breakpoint = parent->breakpoint;
    child->replaced_byte = parent->replaced_byte;
    child->announced = true;
    CALL_HOOK(tracer, born, child, parent);
    if (child->held)
        handle_pause(tracer, child);
}

/* Settles the step of a thread that will not come back from the kernel to this program. */
static void handle_departure(struct tracer *tracer, struct tracee *thread)
{
    struct user_regs_struct registers;
    if (!thread->in_step || !read_registers(thread, &registers))
        return;
    if (has_entered_kernel(thread, &registers) && !will_restart(&registers))
        CALL_HOOK(tracer, stepped, thread, 0);
    else
        CALL_HOOK(tracer, diverted, thread);
    thread->in_step = false;
}

static void handle_execve(struct tracer *tracer, struct tracee *thread)
{
    /* Another thread that calls execve takes over the leader's id. */
    struct tracee *caller = tracer_find(tracer, event_tid(thread));
    if (caller && caller != thread)
        forget(tracer, caller, 0);
    handle_departure(tracer, thread);
    thread->breakpoint = 0;
    CALL_HOOK(tracer, did_execve, thread);
}

static void handle_stop(struct tracer *tracer, struct tracee *thread, int event, int signal)
{
    thread->running_free = false;
    switch (event) {
    case 0:
        if (signal == CALL_STOP)
            handle_call(tracer, thread);
        else
            handle_signal(tracer, thread, signal);
        return;
    case PTRACE_EVENT_STOP:
        if (signal == SIGTRAP)
            handle_pause(tracer, thread);
        else
            ptrace(PTRACE_LISTEN, thread->tid, NULL, NULL);
        return;
    case PTRACE_EVENT_EXEC:
        handle_execve(tracer, thread);
        break;
    case PTRACE_EVENT_EXIT:
        handle_departure(tracer, thread);
        break;
    default:
        handle_birth(tracer, thread);
    }
    resume(thread, 0);
}

bool tracer_advance(struct tracer *tracer, bool block)
{
    int status, flags = __WALL | __WNOTHREAD | (block ? 0 : WNOHANG);
    pid_t tid = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &status, flags));
    if (tid <= 0)
        return false;

    struct tracee *thread =
        WIFSTOPPED(status) ? find_or_add(tracer, tid) : tracer_find(tracer, tid);
    if (thread && WIFSTOPPED(status))
        handle_stop(tracer, thread, status >> 16, WSTOPSIG(status));
    else if (thread)
        forget(tracer, thread, status);
    return true;
}

struct tracee *tracer_attach(struct tracer *tracer, pid_t tid)
{
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
                   PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, tid, NULL, options) != 0)
        return NULL;
    struct tracee *thread = find_or_add(tracer, tid);
    if (thread)
        thread->announced = thread->running_free = true;
    return thread;
}

void tracer_want(struct tracee *thread, bool wanted)
{
    thread->wanted = wanted;
    if (wanted && thread->running_free && !thread->breakpoint)
        ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}
