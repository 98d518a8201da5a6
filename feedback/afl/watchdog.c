#include "feedback/afl/watchdog.h"

#include "base/clock.h"
#include "feedback/afl/protocol.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_MS 30

/* Looking at intervals costs a run no system call, as a timer would. */
#define TICK_MS 10

static void *watch(void *context)
{
    struct watchdog *watchdog = context;
    struct pollfd hangup = {.fd = AFL_COMMAND_FD};

    while (poll(&hangup, 1, TICK_MS) <= 0) {
        pthread_mutex_lock(&watchdog->lock);
        if (watchdog->pid && !watchdog->pid_sent && monotonic_ns() > watchdog->deadline_ns)
            watchdog->pid_sent = afl_send(&watchdog->pid, 1);
        pthread_mutex_unlock(&watchdog->lock);
    }
    _exit(EXIT_SUCCESS);
}

int watchdog_start(struct watchdog *watchdog)
{
    const char *signal_text = getenv("AFL_KILL_SIGNAL");
    pthread_t thread;

    *watchdog = (struct watchdog){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .kill_signal = signal_text ? (int)strtol(signal_text, NULL, 10) : SIGKILL,
    };
    int error = pthread_create(&thread, NULL, watch, watchdog);
    return error ? error : pthread_detach(thread);
}

static void start_run(void *context, pid_t pid, uint64_t slack_ms)
{
    struct watchdog *watchdog = context;

    pthread_mutex_lock(&watchdog->lock);
    watchdog->pid = pid;
    watchdog->deadline_ns = monotonic_ns() + (GRACE_MS + slack_ms) * NS_PER_MS;
    pthread_mutex_unlock(&watchdog->lock);
}

static bool stop_run(void *context, int status)
{
    struct watchdog *watchdog = context;

    pthread_mutex_lock(&watchdog->lock);
    watchdog->pid = 0;
    pthread_mutex_unlock(&watchdog->lock);
    return watchdog->pid_sent && WIFSIGNALED(status) && WTERMSIG(status) == watchdog->kill_signal;
}

struct runner_clock watchdog_clock(struct watchdog *watchdog)
{
    return (struct runner_clock){.context = watchdog, .start = start_run, .stop = stop_run};
}

bool watchdog_report(struct watchdog *watchdog, const struct runner_outcome *outcome)
{
    /* AFL++ kills the pid of a finished run only when it quits, so ours is the safe one to give.
     * It would take our own kill of a repeated run for a crash. */
    const int32_t answer[] = {getpid(), outcome->timed_out ? 0 : outcome->status};
    bool pid_sent = watchdog->pid_sent;

    watchdog->pid_sent = false;
    return pid_sent ? afl_send(answer + 1, 1) : afl_send(answer, 2);
}
