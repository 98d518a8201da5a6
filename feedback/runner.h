/* Runs inputs for a fuzzer, and gives a map and an outcome that it can trust. */
#ifndef FEEDBACK_RUNNER_H
#define FEEDBACK_RUNNER_H

#include "feedback/map.h"
#include "harness/target.h"

/* A run that loses trace is made this often at most. */
#define RUNNER_ATTEMPTS 3

struct runner_options {
    struct target_options target;
    size_t map_size, cache_size;
    bool warm_up;        /* a new worker first runs its input once, off the record */
    int crash_exit_code; /* an exit code that counts as a crash, or 0 */
    /* Optional: where a fuzzer puts each input. It is put back before a run is repeated. */
    const char *input_file;
    /* Optional: sees each run's trace too. Only `begin`, `trace` and `gap` are called. */
    struct target_sink observer;
};

/* A fuzzer's own time limit, in place of the options'. It covers an input's first attempt alone. */
struct runner_clock {
    void *context;
    /* An ordinary run ends within `slack_ms`, also one that meets code new to its worker. */
    void (*start)(void *context, pid_t pid, uint64_t slack_ms);
    bool (*stop)(void *context, int status); /* returns whether the fuzzer killed the run */
};

struct runner_outcome {
    int status; /* as waitpid gives it */
    bool crashed, timed_out;
    bool incomplete; /* every attempt lost trace; the map has edges only for a crash or a hang */
};

struct runner_counters {
    uint64_t inputs, hangs;
    uint64_t overflows;     /* runs that lost trace */
    uint64_t decode_errors; /* runs whose trace did not fit the code */
    uint64_t repeats;       /* runs made again for either reason */
    uint64_t incomplete;    /* inputs for which that did not help */
    uint64_t crashes;       /* that were reported */
    uint64_t unconfirmed;   /* that a fresh process did not repeat */
    uint64_t fill_ns;       /* time spent filling maps */
};

struct runner;

/* What `options` points to must outlive the runner. Returns NULL and fills `error` on failure. */
struct runner *runner_open(const struct runner_options *options, struct error *error);
void runner_close(struct runner *runner);

/* Runs an input, as target_run does, and fills `map`, which must be all zero. A run that lost trace
 * is repeated, and a crash of a used worker is repeated in a fresh one. `clock` may be NULL. The
 * target's notices are printed on standard error. */
bool runner_run(struct runner *runner, const struct target_input *input,
                const struct runner_clock *clock, uint8_t *map, struct runner_outcome *outcome,
                struct error *error);

/* Replaces the options' time limit. */
void runner_set_timeout(struct runner *runner, unsigned timeout_ms);

struct target *runner_target(struct runner *runner);
struct edge_map *runner_edges(struct runner *runner);
const struct runner_counters *runner_counters(const struct runner *runner);

/* Holds the last run. */
ptedge_coverage *runner_decoder(struct runner *runner);

/* The files traced so far, the target's own first; NULL past the last. */
const char *runner_module(const struct runner *runner, size_t index);

#endif
