#include "feedback/afl/watchdog.h"

#include "base/clock.h"
#include "feedback/afl/protocol.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

/* Looking at intervals costs a run no system call, as a timer would. */
#define TICK_MS 10

/* A tick that took longer than this was held up, as when we are stopped. */
#define LONGEST_TICK (100 * NS_PER_MS)

static void *watch(void *context)
{
    struct watchdog *watchdog = context;
    struct pollfd hangup = {.fd = AFL_COMMAND_FD};

    for (uint64_t before = monotonic_ns(); poll(&hangup, 1, TICK_MS) <= 0;) {
        uint64_t now = monotonic_ns();
        pthread_mutex_lock(&watchdog->lock);
        if (now - before > LONGEST_TICK)
            watchdog->deadline_ns = MAX(watchdog->deadline_ns, now + LONGEST_TICK);
        if (watchdog->pid && !watchdog->pid_sent && now > watchdog->deadline_ns)
            watchdog->pid_sent = afl_send(&watchdog->pid, 1);
        pthread_mutex_unlock(&watchdog->lock);
        before = now;
    }
    watchdog->on_hangup();
    return NULL;
}

int watchdog_start(struct watchdog *watchdog, void (*on_hangup)(void))
{
    const char *signal_text = getenv("AFL_KILL_SIGNAL");
    pthread_t thread;

    *watchdog = (struct watchdog){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .on_hangup = on_hangup,
        .kill_signal = signal_text ? (int)strtol(signal_text, NULL, 10) : SIGKILL,
    };
    int error = pthread_create(&thread, NULL, watch, watchdog);
    return error ? error : pthread_detach(thread);
}

static void start_run(void *context, pid_t pid, uint64_t grace_ms)
{
    struct watchdog *watchdog = context;

    pthread_mutex_lock(&watchdog->lock);
    watchdog->pid = pid;
    watchdog->deadline_ns = monotonic_ns() + grace_ms * NS_PER_MS;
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

bool watchdog_report(struct watchdog *watchdog, int status)
{
    /* AFL++ kills the pid of a finished run only when it quits, so ours is the safe one to give. */
    const int32_t answer[] = {getpid(), status};
    bool pid_sent = watchdog->pid_sent;

    watchdog->pid_sent = false;
    return pid_sent ? afl_send(answer + 1, 1) : afl_send(answer, 2);
}
