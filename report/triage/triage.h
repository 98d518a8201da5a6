/* Sorts crashes and hangs into bugs. See docs/triage.md. */
#ifndef REPORT_TRIAGE_TRIAGE_H
#define REPORT_TRIAGE_TRIAGE_H

#include "report/triage/repeat.h"

#include <stdio.h>

struct triage_input {
    const char *path;
    unsigned timeout_ms;
    /* From triage_run. */
    enum {
        TRIAGE_SKIPPED, /* it could not be read */
        TRIAGE_HARMLESS,
        TRIAGE_IN_BUCKET,
    } outcome;
};

/* The inputs of one bug. */
struct bucket {
    struct account account; /* of the example */
    ARRAY(uint32_t) inputs; /* in their order */
    uint32_t example;       /* the smallest of its worst kind */
    size_t example_size;
    uint64_t example_hash;
    char *command; /* repeats the example; may be NULL */
    char *minimal; /* a path, or NULL */
    size_t minimal_size;
    bool may_be_smaller; /* the time for minimizing ran out */
};

/* Set the fields before `buckets` and `files.debug_dir`, and zero the rest. The functions are
 * called one at a time, on any thread. */
struct triage {
    struct target_options target;
    struct surroundings surroundings;
    unsigned jobs;
    const char *minimal_folder; /* NULL not to minimize; it is made if need be */
    ARRAY(struct triage_input) inputs;
    void *context;
    void (*progress)(void *context, const char *unit, uint32_t done, uint32_t total);
    void (*notice)(void *context, const char *text);

    ARRAY(struct bucket) buckets; /* the worst first */
    struct code_files files;
};

bool triage_run(struct triage *triage, struct error *error);
void triage_free(struct triage *triage);

/* text.c */

/* A line for each bug. */
void triage_write_list(const struct triage *triage, FILE *out);
void triage_write_accounts(const struct triage *triage, FILE *out);

/* `command` may be NULL. */
void account_write(const struct account *account, const char *command, FILE *out);

/* json.c */

bool triage_write_json(const struct triage *triage, FILE *out, struct error *error);

struct json_writer;

/* The member "buckets". */
void json_buckets(struct json_writer *json, const struct triage *triage);

#endif
