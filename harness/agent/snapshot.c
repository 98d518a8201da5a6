/* Puts the worker back after each run. This works on a stack of its own, in memory that is not
 * restored, with all signals blocked. */
#include "harness/agent/agent.h"
#include "harness/common/memory_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((size_t)4096)

struct snapshot {
    ucontext_t entry, own;
    pid_t worker;
    bool taken;
    int exit_code, pagemap;
    unsigned tasks;
    long program_break, faults_of_children;
    struct settings settings;
    struct descriptors descriptors;
    struct mappings mappings;
    struct save_request request;
    struct run_changes changes;
    struct memory_copy memory;
    _Alignas(PAGE) char stack[16 * PAGE];
};

/* Not mapped when needed, as the run's own mappings would then lie elsewhere than in a fork. */
static struct snapshot snapshot;

static bool save_memory(void)
{
    struct save_request *request = &snapshot.request;
    if (!mappings_list_writable(&request->writable) ||
        !ranges_remove(&request->writable, (uintptr_t)&snapshot, (uintptr_t)(&snapshot + 1)))
        return false;
    if (agent.emulated) {
        agent_hypercall(HYPERCALL_SAVE, request);
        return request->bytes_saved != 0;
    }
    if (!memory_save(&snapshot.memory, &request->writable, 0))
        return false;
    request->bytes_saved = snapshot.memory.size;
    return mappings_save(&snapshot.mappings);
}

static bool save(void)
{
    snapshot.program_break = syscall(SYS_brk, 0);
    snapshot.tasks = agent_count_tasks();
    if (agent.emulated)
        snapshot.pagemap = agent_open_aside("/proc/self/pagemap", O_RDONLY);
    else
        snapshot.mappings.statm = agent_open_aside("/proc/self/statm", O_RDONLY);
    return settings_save(&snapshot.settings) && descriptors_save(&snapshot.descriptors) &&
           save_memory();
}

/* A thread that has been joined is still in the kernel's list for a moment. */
static bool threads_have_ended(void)
{
    for (int tries = 0; agent_count_tasks() > snapshot.tasks; tries++) {
        if (tries == 20)
            return false;
        usleep(100);
    }
    return true;
}

static bool has_child(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool reaped_another_child(void)
{
    struct rusage usage = {0};
    long before = snapshot.faults_of_children;
    getrusage(RUSAGE_CHILDREN, &usage);
    snapshot.faults_of_children = usage.ru_minflt;
    return usage.ru_minflt != before;
}

/* The plugin sees each system call. Natively we look at what can be seen, and assume the rest. */
static void find_changes(struct run_changes *changes)
{
    if (agent.emulated)
        agent_hypercall(HYPERCALL_CHANGES, changes);
    else
        changes->done = DID_SETTING | DID_THREAD | (reaped_another_child() ? DID_FORK : 0);

    if ((changes->done & DID_THREAD) && !threads_have_ended())
        changes->lasting = LASTING_THREAD;
    else if ((changes->done & DID_FORK || !agent.emulated) && has_child())
        changes->lasting = LASTING_CHILD;
    else if (changes->done & DID_THREAD) /* they may have mapped more meanwhile */
        agent_hypercall(HYPERCALL_CHANGES, changes);
}

static void drop_pending_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        continue;
}

/* The threads of qemu-i386 7 share one segment table, so a return from a signal handler can leave
 * us with the local storage of a thread that has ended. The table is in the snapshot. */
static void reload_thread_pointer(void)
{
#ifdef __i386__
    __asm__ volatile("mov %%gs, %%eax; mov %%eax, %%gs" : : : "eax", "memory");
#endif
}

static enum lasting_change restore(void)
{
    if (!descriptors_restore(&snapshot.descriptors))
        return LASTING_DESCRIPTOR;
    if ((snapshot.changes.done & DID_SETTING) && !settings_restore(&snapshot.settings))
        return LASTING_SETTING;
    drop_pending_signals();
    if (syscall(SYS_brk, snapshot.program_break) != snapshot.program_break)
        return LASTING_MAPPING;

    if (agent.emulated) {
        agent_hypercall(HYPERCALL_RESTORE, &snapshot.pagemap);
        reload_thread_pointer();
        mappings_unmap(&snapshot.changes.mapped);
    } else if (mappings_restore(&snapshot.mappings)) {
        memory_restore(&snapshot.memory, -1);
    } else {
        return LASTING_MAPPING;
    }
    return LASTING_NONE;
}

static void direct_runs(void)
{
    snapshot.taken = save();
    if (!snapshot.taken)
        agent_send(EVENT_CANNOT_UNDO, LASTING_NO_SNAPSHOT);
    agent_send(EVENT_WORKER_READY, (int)(snapshot.request.bytes_saved >> 20));
    for (;;) {
        agent_wait();
        swapcontext(&snapshot.own, &snapshot.entry);
        enum lasting_change lasting = restore();
        if (lasting) {
            agent_send(EVENT_CANNOT_UNDO, (int)lasting);
            syscall(SYS_exit_group, snapshot.exit_code);
        }
        if (snapshot.changes.done & DID_FORK)
            agent_send(EVENT_FORKED, 0);
        agent_send_about(snapshot.worker, EVENT_RUN_DONE, W_EXITCODE(snapshot.exit_code, 0));
    }
}

/* So that the part of the stack which most runs use is in the snapshot. */
static __attribute__((noinline)) void grow_stack(void)
{
    volatile char room[64 * PAGE];
    room[0] = 0;
    (void)room[0];
}

void snapshot_start_runs(void)
{
    int saved_errno = errno;
    grow_stack();
    snapshot.worker = getpid();
    getcontext(&snapshot.own);
    snapshot.own.uc_stack = (stack_t){.ss_sp = snapshot.stack, .ss_size = sizeof snapshot.stack};
    sigfillset(&snapshot.own.uc_sigmask);
    makecontext(&snapshot.own, direct_runs, 0);
    uint32_t sse_control; /* which a 32-bit context lacks */
    __asm__ volatile("stmxcsr %0" : "=m"(sse_control));
    swapcontext(&snapshot.entry, &snapshot.own);
    __asm__ volatile("ldmxcsr %0" : : "m"(sse_control));
    errno = saved_errno;
}

void snapshot_give_up(enum lasting_change reason)
{
    if (!snapshot.taken || getpid() != snapshot.worker)
        return;
    snapshot.taken = false;
    agent_send(EVENT_CANNOT_UNDO, (int)reason);
}

void snapshot_end_run(int exit_code)
{
    if (!snapshot.taken || getpid() != snapshot.worker)
        return;
    agent_hypercall(HYPERCALL_END_RUN, NULL);
    find_changes(&snapshot.changes);
    if (snapshot.changes.lasting) {
        snapshot_give_up(snapshot.changes.lasting);
        return;
    }
    snapshot.exit_code = exit_code & 0xff;
    setcontext(&snapshot.own);
}
