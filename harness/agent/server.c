#include "harness/agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The dead worker is not reaped, so that a late kill by AFL++ cannot hit another process. */
static int wait_for_exit(pid_t worker)
{
    siginfo_t info;
    if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)worker, &info, WEXITED | WNOWAIT)) != 0)
        _exit(EXIT_FAILURE);
    return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status & 0xff, 0) : info.si_status;
}

static enum worker_kind serve(int requests, bool one_thread)
{
    pid_t server = getpid(), last = 0, before_last = 0;
    for (char kind; TEMP_FAILURE_RETRY(read(requests, &kind, 1)) == 1;) {
        if (one_thread)
            agent.platform->before_fork();
        pid_t worker = fork();
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != server)
                break;
            setpgid(0, 0);
            return (enum worker_kind)kind;
        }
        if (worker < 0) {
            agent_send(EVENT_FORK_FAILED, errno);
            continue;
        }
        if (before_last)
            waitpid(before_last, NULL, 0);
        before_last = last;
        last = worker;
        int status = wait_for_exit(worker);
        kill(-worker, SIGKILL);
        agent_send_about(worker, EVENT_WORKER_EXITED, status);
    }
    _exit(EXIT_FAILURE);
}

enum worker_kind server_fork_workers(void)
{
    static struct descriptors inherited;
    sigset_t all, mask;
    struct sigaction on_child;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    fflush(stdout); /* or every run would print what start-up left in the buffer */
    descriptors_list(&inherited);

    agent_connect();
    int requests = agent_open(CHANNEL_SERVER, O_RDONLY);
    unsigned threads = agent.platform->count_threads();
    agent_send(EVENT_AT_ENTRY, (int)threads);
    enum worker_kind kind = serve(requests, threads == 1);

    agent_close(requests);
    descriptors_rewind(&inherited);
    sigaction(SIGCHLD, &on_child, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return kind;
}

void server_start_runs(enum worker_kind kind)
{
    faults_start_runs();
    if (kind == WORKER_SNAPSHOT) {
        snapshot_start_runs();
    } else {
        agent_send(EVENT_WORKER_READY, 0);
        agent_wait();
    }
    agent.platform->set_tracing(true);
}
