/* Puts the worker back after each run. This works on a stack of its own, in memory that is not
 * restored, with all signals blocked. */
#include "harness/agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((size_t)4096)

struct worker_snapshot {
    ucontext_t entry, own;
    pid_t worker;
    bool taken;
    int exit_code;
    unsigned tasks;
    long program_break;
    struct settings settings;
    struct descriptors descriptors;
    struct restorer restorer;
    _Alignas(PAGE) char stack[16 * PAGE];
};

/* Not mapped when needed, as the run's own mappings would then lie elsewhere than in a fork. */
static struct worker_snapshot snapshot;

static bool save_memory(void)
{
    struct save_request *request = &snapshot.restorer.request;
    uintptr_t own_start = (uintptr_t)&snapshot, own_end = (uintptr_t)(&snapshot + 1);
    return mappings_list_writable(request) &&
           ranges_remove(&request->writable, own_start, own_end) &&
           agent.platform->save_memory(&snapshot.restorer);
}

static bool save(void)
{
    snapshot.program_break = syscall(SYS_brk, 0);
    snapshot.tasks = agent_count_tasks();
    snapshot.restorer.memory_file = agent_open_aside(agent.platform->memory_file, O_RDONLY);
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

static enum lasting_change find_changes(void)
{
    struct run_changes *changes = &snapshot.restorer.changes;
    changes->effects = 0;
    agent.platform->find_changes(&snapshot.restorer);
    if ((changes->effects & EFFECT_THREAD) && !threads_have_ended())
        return LASTING_THREAD;
    if ((changes->effects & (EFFECT_FORK | EFFECT_CHILD)) && has_child())
        return LASTING_CHILD;
    if (changes->effects & EFFECT_THREAD) /* they may have mapped more meanwhile */
        agent.platform->find_changes(&snapshot.restorer);
    return changes->lasting;
}

static void drop_pending_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        continue;
}

static enum lasting_change restore(void)
{
    if (!descriptors_restore(&snapshot.descriptors))
        return LASTING_DESCRIPTOR;
    if ((snapshot.restorer.changes.effects & EFFECT_SETTING) &&
        !settings_restore(&snapshot.settings))
        return LASTING_SETTING;
    settings_restore_gs_base(&snapshot.settings);
    drop_pending_signals();
    if (syscall(SYS_brk, snapshot.program_break) != snapshot.program_break)
        return LASTING_MAPPING;
    return agent.platform->restore_memory(&snapshot.restorer) ? LASTING_NONE : LASTING_MAPPING;
}

static void direct_runs(void)
{
    snapshot.taken = save();
    if (!snapshot.taken)
        agent_send(EVENT_CANNOT_UNDO, LASTING_NO_SNAPSHOT);
    agent_send(EVENT_WORKER_READY, (int)(snapshot.restorer.request.bytes_saved >> 20));
    for (;;) {
        agent_wait();
        cpu_time_start_run();
        swapcontext(&snapshot.own, &snapshot.entry);
        enum lasting_change lasting = restore();
        if (lasting) {
            agent_send(EVENT_CANNOT_UNDO, (int)lasting);
            syscall(SYS_exit_group, snapshot.exit_code);
        }
        if (snapshot.restorer.changes.effects & EFFECT_FORK)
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

void snapshot_give_up(enum lasting_change reason, int call)
{
    if (!snapshot.taken || getpid() != snapshot.worker)
        return;
    snapshot.taken = false;
    agent_send_event((struct event){
        .type = EVENT_CANNOT_UNDO, .pid = snapshot.worker, .value = (int)reason, .call = call});
}

void snapshot_end_run(int exit_code)
{
    if (!snapshot.taken || getpid() != snapshot.worker)
        return;
    agent.platform->set_tracing(false);
    enum lasting_change lasting = find_changes();
    if (lasting) {
        const struct run_changes *changes = &snapshot.restorer.changes;
        snapshot_give_up(lasting, lasting == changes->lasting ? changes->call : NO_SYSCALL);
        return;
    }
    snapshot.exit_code = exit_code & 0xff;
    setcontext(&snapshot.own);
}
