/* One or more afl-fuzz processes that share an output folder. */
#ifndef FEEDBACK_AFL_CAMPAIGN_H
#define FEEDBACK_AFL_CAMPAIGN_H

#include <stdbool.h>
#include <stdint.h>

#define CAMPAIGN_MAX_JOBS 1024
#define CAMPAIGN_DEFAULT_NAME "default"

struct campaign {
    const char *seeds; /* may be NULL if every instance resumes */
    const char *output;
    unsigned jobs;
    const char *name;         /* of the first instance; the others add a number */
    bool has_main;            /* the first is AFL++'s main instance */
    const uint64_t *rng_seed; /* of the first instance, counting up; NULL for random ones */
    const char *mutator;      /* NULL for none */
    const char *banner;       /* heads afl-fuzz's screen */
    bool no_dictionary;

    /* Both end with NULL. */
    char **afl_options;
    char **proxy_command;

    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
    /* Gets each line that a proxy has written to its log, unless the user has seen it. */
    void (*relay)(const char *line);
};

struct instance_status {
    bool running;
    uint64_t runs, milliseconds; /* since the instance last started */
    uint64_t corpus, edges, crashes, hangs;
};

/* Gets every instance's status each second, and once more when all have ended. */
typedef void campaign_watcher(const struct campaign *campaign, const struct instance_status *status,
                              bool ended);

/* Runs the instances until all have ended. A single one has the terminal; several write to
 * OUTPUT/NAME.log, and are shown through `watch`. A signal to stop, or the failure of one, stops
 * them all; a later signal kills them. Returns false if one failed, which it has
 * then warned of, or afl-fuzz has said why. */
bool campaign_run(const struct campaign *campaign, campaign_watcher *watch);

#endif
