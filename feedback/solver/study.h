/* The study of one input, which the solver's files share. It goes like this:
 *
 * goals.c      Run the input with all probes on, and choose the comparisons worth solving.
 * checksums.c  Find which of those that passed are checksums. Every later run repairs them.
 * locate.c     Find the field behind each goal: by its value, or else by changing parts of the
 * input. propose.c    Write the wanted values there, and keep the results as edits.
 */
#ifndef FEEDBACK_SOLVER_STUDY_H
#define FEEDBACK_SOLVER_STUDY_H

#include "base/index.h"
#include "feedback/solver/fields.h"

#define MOST_GOALS 256
#define NO_SITE UINT32_MAX

/* A value that the input has in so few places is tried in each. */
#define FEW_PLACES 4

struct checksum {
    struct aspect aspect; /* of the stored value */
    uint8_t form;
};

/* What all studies have learnt of a site. */
struct site_record {
    uint32_t visits; /* studies that have met it since it last led to a new edge */
    uint32_t last_study;
    uint16_t last_goal; /* of this study: its number plus one, or 0 */
    uint8_t goal_count;
    uint8_t checksum_tests;
    bool is_due,
        has_failed; /* in this study: it may give goals; a hit before the last was unequal */
    bool is_settled, is_checksum;
    struct checksum checksum;
};

struct goal {
    const struct comparison *comparison; /* in the baseline */
    const struct comparison *latest;     /* in the last trial, or NULL */
    uint16_t earlier_goal;               /* of the same site: its number plus one, or 0 */
    /* For each operand: in how many separate spans a trial has changed it, and the last. */
    uint8_t sources[2];
    struct span last_source[2];
    bool is_closed, is_located;
    bool has_field; /* the likeliest one, with its aspect */
    struct aspect aspect;
    struct field field;
};

/* A candidate, as its difference from the input. */
struct edit {
    uint32_t site, offset, removed, size;
    uint32_t bytes; /* where they are in `edit_bytes` */
};

struct study {
    struct operand_reader *reader;
    const struct edge_map *edges;
    ARRAY(struct site_record) records;
    ARRAY(uint8_t) budgets; /* for the next run */
    struct index crashes;   /* that trials have had, by their addresses */
    uint64_t random;
    uint32_t number;
    bool knows_checksums, has_failed;
    struct error error;

    comparison_list baseline, trial;
    struct goal goals[MOST_GOALS];
    unsigned goal_count;
    unsigned runs, hangs, timeout_ms;
    uint64_t deadline_ns;
    bool is_guarded; /* the input meets a checksum */

    ARRAY(struct edit) edits;
    ARRAY(uint8_t) edit_bytes;
    struct index proposed;
    struct mutant input;
    struct mutant changed, scratch; /* for a trial, and for a candidate */
    struct mutant marked;           /* for a repair of either */
};

static inline const struct site *study_site(const struct study *study,
                                            const struct comparison *comparison)
{
    return operand_site(study->reader, comparison->site);
}

static inline struct span whole_of(const struct mutant *input)
{
    return (struct span){0, input->size};
}

/* study.c */

/* Replaces the edits with those for this input. */
void study_input(struct study *study, const void *input, size_t size);

/* Runs an input with `budgets`, and fills `trial`. False if it hung, or could not be run. */
bool study_run(struct study *study, const struct mutant *input, uint8_t others);

/* Whether it may make more runs. */
bool study_goes_on(const struct study *study);

/* Switches all probes off, but those of checksums. */
void study_clear_budgets(struct study *study);

/* In the last trial, or NULL. */
const struct comparison *study_find(const struct study *study, uint32_t site, unsigned hit);

void study_free(struct study *study);

/* goals.c */

/* Sets the budgets for the baseline. */
void goals_set_budgets(struct study *study);
void goals_choose(struct study *study);

/* Whether nothing more is to be had from it. */
bool site_is_settled(const struct study *study, const struct site *site);

/* checksums.c */

void checksums_discover(struct study *study);

/* As study_run, but mends the input until its checksums are right, if it can. */
bool checksums_repair(struct study *study, struct mutant *input, uint8_t others);

/* Whether the last trial met one. */
bool checksums_were_met(const struct study *study);

/* locate.c */

void locate_goals(struct study *study);

/* propose.c */

void propose(struct study *study, uint32_t site, const struct mutant *candidate);

/* Proposes the goal's wanted values in the first `most` places of `base`, which is the input or a
 * trial's. Returns whether any had room. */
bool propose_fields(struct study *study, struct goal *goal, struct aspect aspect,
                    const struct mutant *base, const struct fields *fields, unsigned most);

/* For an operand that grows by `step` with each byte that is put in before `end`. */
void propose_length(struct study *study, const struct comparison *comparison, struct aspect aspect,
                    const struct mutant *base, size_t end, int step);

/* For comparisons that have to pass together: a loop's, or the pieces of an inlined memcmp. */
void propose_series(struct study *study);

#endif
