#include "harness/runtime/channel.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/lessons.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/watch.h"

#include <linux/prctl.h>
#include <sys/wait.h>

static int go, requests;
static pid_t looping_worker;

/* The dead worker is not reaped, so that a late kill by AFL++ cannot hit another process. */
static int wait_for_exit(long worker)
{
    siginfo_t info = {0};
    while (SYSCALL(waitid, P_PID, worker, &info, WEXITED | WNOWAIT, NULL) == -EINTR)
        continue;
    return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status & 0xff, 0) : info.si_status;
}

/* Returns in each worker. `kind` is what was asked for; it is put back if `can_snapshot` too. */
static enum worker_kind fork_workers(bool *can_snapshot)
{
    long last = 0, before_last = 0;
    bool has_tried = false;

    channel_send(EVENT_AT_ENTRY, 1); /* as no thread is lost */
    for (;;) {
        enum worker_kind kind = channel_receive(requests);
        if (kind == WORKER_SNAPSHOT && !has_tried)
            *can_snapshot = snapshot_complete();
        has_tried |= kind == WORKER_SNAPSHOT;
        lessons_learn();
        long worker = SYSCALL(fork);
        if (worker == 0) {
            own_close(requests);
            return kind;
        }
        if (worker < 0) {
            channel_send(EVENT_FORK_FAILED, (int)-worker);
            continue;
        }
        if (before_last)
            SYSCALL(wait4, before_last, NULL, 0, NULL);
        before_last = last;
        last = worker;
        int status = wait_for_exit(worker);
        SYSCALL(kill, -worker, SIGKILL);
        channel_send_event(
            (struct event){.type = EVENT_WORKER_EXITED, .pid = (pid_t)worker, .value = status});
    }
}

void server_connect(void)
{
    requests = channel_open(CHANNEL_SERVER, O_RDONLY);
    go = channel_open(CHANNEL_GO, O_RDONLY);
}

void server_await_run(void)
{
    channel_receive(go);
}

void server_await_drain(void)
{
    channel_send(EVENT_UNLOADING, 0);
    channel_receive(go);
}

void server_begin(struct thread *thread)
{
    static const struct signal_action by_default = {HANDLER_DEFAULT};
    struct process *process = thread->process;
    pid_t server = process->pid;
    bool can_snapshot = false;

    signals_block(~RESERVED_SIGNALS);
    threads_park_others(thread);
    entry_close();
    trace_close(thread);
    SYSCALL(prctl, PR_SET_DUMPABLE, 1); /* a change of user has closed /proc/self to us */
    watch_save(thread);
    snapshot_take(thread);
    lessons_skip();
    SYSCALL(rt_sigaction, SIGCHLD, &by_default, NULL, sizeof by_default.mask);
    enum worker_kind kind = fork_workers(&can_snapshot);

    SYSCALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (SYSCALL(getppid) != server)
        fatal("the fork server has gone", NULL);
    SYSCALL(setpgid, 0, 0);
    runtime.in_place = runtime.flags & RUNTIME_IN_PLACE;
    threads_forget_others();
    process->pid = 0;
    process->order = ORDER_NONE;
    thread_adopt(thread);
    runtime.owner = process->pid;
    looping_worker = kind == WORKER_LOOP ? process->pid : 0;
    signals_install(process, SIGCHLD);
    snapshot_adopt(thread, kind == WORKER_SNAPSHOT && can_snapshot);
    if (kind == WORKER_SNAPSHOT && !snapshot_is_worker())
        channel_send(EVENT_CANNOT_UNDO, LASTING_NO_SNAPSHOT);
    channel_send(EVENT_WORKER_READY, 0); /* the size does not matter, as only written pages cost */
    server_await_run();
    snapshot_begin_run(thread);
}

bool server_next_loop(struct thread *thread)
{
    if (thread->process->pid != looping_worker)
        return false;
    trace_close(thread);
    channel_send(EVENT_RUN_DONE, 0);
    server_await_run();
    trace_open(thread, NULL);
    return true;
}
