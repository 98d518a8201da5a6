/* AFL++ waits for a run's pid with no time limit, and times the run from then on. So the pid is
 * held back, and goes out with the status when all is done. Only when a run outlasts a short grace
 * does this thread send it early, for AFL++ to kill. Starting a worker, a cold cache, a repeated
 * run and confirming a crash thus cause no false timeout. */
#ifndef FEEDBACK_AFL_WATCHDOG_H
#define FEEDBACK_AFL_WATCHDOG_H

#include "feedback/runner.h"

#include <pthread.h>

struct watchdog {
    pthread_mutex_t lock;
    pid_t pid; /* of the run in progress, or 0 */
    uint64_t deadline_ns;
    void (*on_hangup)(void);
    bool pid_sent;
    int kill_signal;
};

/* Starts the thread, which runs until the process ends, and calls `on_hangup` when AFL++ has gone.
 * So `watchdog` must be static. Returns 0 or an errno value. */
int watchdog_start(struct watchdog *watchdog, void (*on_hangup)(void));

struct runner_clock watchdog_clock(struct watchdog *watchdog);

/* Ends AFL++'s wait for a run with this wait status. False if AFL++ has gone. */
bool watchdog_report(struct watchdog *watchdog, int status);

#endif
