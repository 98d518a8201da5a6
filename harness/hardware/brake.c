#include "harness/hardware/brake.h"

#include <signal.h>

/* A fuzzer stays with similar inputs for a while. */
#define RUNS_BRAKED_AFTER_A_LONG_ONE 256

/* Nothing is known of the first run, and it may be the only one. */
struct brake brake_new(const struct events *events)
{
    return (struct brake){.events = events, .runs_left = 1};
}

static void engage(struct brake *brake)
{
    if (brake->running && !brake->engaged && brake->group)
        brake->engaged = events_aim_timer(brake->events, brake->group);
}

void brake_start(struct brake *brake, pid_t group, bool start_up)
{
    brake->group = group;
    brake->start_up = start_up;
    brake->running = true;
    brake->ticked = false;
    brake->run_bytes = 0;
    if (start_up || brake->runs_left)
        engage(brake);
    if (!start_up && brake->runs_left)
        brake->runs_left--;
}

/* A tick's record comes a moment before its signal, so one SIGCONT for each is not enough. A record
 * that is still unread may be of a tick since the ring was emptied, and leads to the next call. */
void brake_release(struct brake *brake, size_t bytes)
{
    const struct ring *ring = &brake->events->ring;
    brake->run_bytes += bytes;
    if (!brake->start_up && brake->run_bytes >= ring->trace_size / WAKEUPS_PER_RING) {
        engage(brake);
        if (brake->runs_left < RUNS_BRAKED_AFTER_A_LONG_ONE)
            brake->runs_left = RUNS_BRAKED_AFTER_A_LONG_ONE;
    }
    if (brake->ticked && brake->group &&
        (!brake->running || ring_record_head(ring) == ring->record_tail))
        kill(-brake->group, SIGCONT);
}

void brake_insist(struct brake *brake)
{
    brake->runs_left = UINT64_MAX;
}

void brake_stop(struct brake *brake)
{
    if (brake->engaged)
        events_aim_timer(brake->events, 0);
    brake->running = brake->engaged = false;
}
