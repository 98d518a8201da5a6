/* The perf events of a campaign. They are tied to one CPU, as the kernel lets only such an event be
 * both inherited and mapped.
 *
 * Each time PT stops, the kernel publishes a slice of trace and names the task that ran. But
 * between two tasks whose events are copies of one another it swaps the events and leaves PT on.
 * The dummy events here keep the keeper, and programs started by execve, out of the target's
 * slices.
 */
#ifndef HARNESS_HARDWARE_EVENTS_H
#define HARNESS_HARDWARE_EVENTS_H

#include "harness/hardware/pmu.h"
#include "harness/hardware/ring.h"

#define WAKEUPS_PER_RING 8

struct events {
    int cpu;
    int trace;     /* off until the root's execve; it owns the ring */
    int sideband;  /* always on, so that no mapping is missed while the trace is off */
    int stopwatch; /* alone runs on any CPU */
    int timer;     /* see brake.h; each tick leaves a sample among the records */
    /* Not inherited, so a child's events are no copy of this task's. Else a swap could hand the
     * keeper's own event to the root, whose execve would use up enable_on_exec for all later roots.
     */
    int keeper_anchor, root_anchor;
    int exec_splitter; /* an execve turns it on, which restarts PT and makes the events unique */
    struct ring ring;
    int64_t time_elsewhere;
};

/* Opens and maps them on a task, with the largest ring up to `largest_ring` bytes that may be
 * locked in memory. Close them on failure too. */
bool events_open(struct events *events, const struct pmu *pmu, pid_t keeper, int cpu,
                 size_t largest_ring, struct error *error);
void events_close(struct events *events);

/* Turning the trace off publishes all of it. */
bool events_switch(const struct events *events, bool on);

/* Starts the timer, whose ticks stop this process group. With 0, no signal comes after the call. */
bool events_aim_timer(const struct events *events, pid_t group);

/* Publishes all trace so far, and leaves no moment untraced. */
void events_flush(const struct events *events);

/* After the root's own execve: makes any other, by it or by tasks born from now on, end a slice. */
bool events_split_at_exec(struct events *events, pid_t root);
void events_forget_root(struct events *events);

/* True if a task has run on another CPU, untraced, since the last call. */
bool events_missed_time(struct events *events);

#endif
