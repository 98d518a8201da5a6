/* One or more afl-fuzz processes that share an output folder. Errors go to standard error. */
#ifndef FEEDBACK_AFL_CAMPAIGN_H
#define FEEDBACK_AFL_CAMPAIGN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CAMPAIGN_MAX_JOBS 1024

struct campaign {
    const char *seeds; /* may be NULL if every instance resumes */
    const char *output;
    unsigned jobs;
    const char *name;         /* of the first instance; the others add a number */
    bool has_main;            /* the first is AFL++'s main instance */
    const uint64_t *rng_seed; /* of the first instance, counting up; NULL for random ones */
    const char *mutator;      /* NULL for none */
    bool no_dictionary;

    /* Both end with NULL. */
    char **afl_options;
    char **proxy_command;
};

struct instance_status {
    bool running;
    uint64_t runs, milliseconds; /* since the instance last started */
    uint64_t corpus, edges, crashes, hangs;
};

/* Writes an instance's name, which is also that of its folder in the output folder. */
void campaign_instance_name(const struct campaign *campaign, unsigned index, char *name,
                            size_t size);

/* Whether an instance has an earlier queue to go on with. */
bool campaign_resumes(const struct campaign *campaign, unsigned index);

/* Becomes the afl-fuzz of a campaign of one job. Returns only if that fails. */
void campaign_exec(const struct campaign *campaign);

/* Gets every instance's status each second, and once more when all have ended. */
typedef void campaign_watcher(const struct campaign *campaign, const struct instance_status *status,
                              bool ended);

/* Runs the instances, each writing to OUTPUT/NAME.log, until all have ended. A signal to stop, or
 * the failure of one, stops them all; a second signal kills them. Returns false if one failed. */
bool campaign_run(const struct campaign *campaign, campaign_watcher *watch);

#endif
