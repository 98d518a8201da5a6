/* The one way in which commands run an input. It repeats a run that lost trace, confirms a crash in
 * a fresh process, checks the heap, and so gives counts, a map and an outcome that can be trusted.
 */
#ifndef FEEDBACK_RUNNER_H
#define FEEDBACK_RUNNER_H

#include "feedback/map.h"
#include "harness/target.h"

/* A run that loses trace is made this often at most. */
#define RUNNER_ATTEMPTS 3

struct runner_options {
    struct target_options target;
    size_t map_size; /* 0 if no map is wanted */
    size_t cache_size;
    /* The time limit is for a warm worker: a cold one gets longer, and if it needs that, the run is
     * made again. With a map, a library's first call is always made again, as it sets things up. */
    bool warm_up;
    /* Nothing is decoded and nothing repeated: the observer keeps the trace as it came. */
    bool observe_only;
    /* Optional: where a fuzzer puts each input. It is put back before a run is repeated. */
    const char *input_file;
    /* Optional: made when needed, to keep inputs whose crash did not repeat. */
    const char *unconfirmed_folder;
    /* Optional, for a campaign: likewise, to keep an input for each heap error. */
    const char *heap_folder;
    /* Under HEAP_CHECK_NEW, a heap error is then a crash only for a while. A crash may get a spare
     * byte of the map. */
    bool serves_afl_fuzz;
    struct target_sink observer; /* sees what the decoder does */
};

/* For someone else who may end a run, as a fuzzer does. It covers one attempt at each input. */
struct runner_clock {
    void *context;
    /* An ordinary run ends within `grace_ms`, also one that meets code new to its worker. */
    void (*start)(void *context, pid_t pid, uint64_t grace_ms);
    bool (*stop)(void *context, int status); /* returns whether it killed the run */
};

struct runner_outcome {
    struct target_result run; /* the last attempt, which is the one that counts */
    bool incomplete;   /* every attempt lost trace; the map has edges only for a crash or a hang */
    bool unconfirmed;  /* an earlier attempt crashed */
    bool heap_checked; /* it was also run with the checking allocator */
};

struct runner_counters {
    uint64_t inputs, hangs;
    uint64_t overflows;     /* runs that lost trace */
    uint64_t decode_errors; /* runs whose trace did not fit the code */
    uint64_t repeats;       /* runs made again for either reason */
    uint64_t incomplete;    /* inputs for which that did not help */
    uint64_t crashes;       /* that were reported */
    uint64_t unconfirmed;   /* that a fresh process did not repeat */
    uint64_t last_run_ns;
    uint64_t fill_ns; /* time spent filling maps */
    uint64_t heap_checks, light_heap_checks, heap_errors;
    uint64_t heap_check_ns; /* under HEAP_CHECK_NEW */
};

struct runner;

/* What `options` points to must outlive the runner. Returns NULL and fills `error` on failure. */
struct runner *runner_open(const struct runner_options *options, struct error *error);
void runner_close(struct runner *runner);

/* Runs an input, as target_run does, and fills `map`, which is all zero, or NULL if the options
 * want none. `clock` may be NULL. */
bool runner_run(struct runner *runner, const struct target_input *input,
                const struct runner_clock *clock, uint8_t *map, struct runner_outcome *outcome,
                struct error *error);

/* As target_next_notice, with the runner's own too. Ask after opening, and after each run. */
const char *runner_next_notice(struct runner *runner);

/* Replaces the options' time limit. */
void runner_set_timeout(struct runner *runner, unsigned timeout_ms);

/* Replaces the options' heap_check. */
void runner_set_heap_check(struct runner *runner, enum heap_check policy);

struct target *runner_target(struct runner *runner);
struct edge_map *runner_edges(struct runner *runner);
const struct runner_counters *runner_counters(const struct runner *runner);

/* How long a run takes of inputs that are not slow. 0 until that is known. */
uint64_t runner_usual_ns(const struct runner *runner);

/* Holds the last run. */
ptedge_coverage *runner_decoder(struct runner *runner);

/* The files traced so far, the target's own first; NULL past the last. */
const char *runner_module(const struct runner *runner, size_t index);

#endif
