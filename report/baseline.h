/* An earlier JSON report, to compare with. */
#ifndef REPORT_BASELINE_H
#define REPORT_BASELINE_H

#include "report/report.h"

#define JSON_FORMAT "ptedge-coverage"
#define JSON_VERSION 1

/* Only blocks that ran are kept. */
struct old_block {
    uint64_t address, size;
};

struct old_function {
    char *name;
    uint64_t address, size;
};

struct old_module {
    char *name;
    uint64_t identity;
    ARRAY(struct old_block) blocks;
    ARRAY(struct old_function) functions; /* sorted by name */
    bool matched;
};

struct baseline {
    const char *path;
    ARRAY(struct old_module) modules;
};

/* baseline_read.c. `path` must outlive the report. Free the baseline also after an error. */
bool baseline_read(struct baseline *baseline, const char *path, struct error *error);
void baseline_free(struct baseline *baseline);
int compare_old_functions(const void *left, const void *right);

/* Marks and counts the gained and lost blocks of an analysed report. */
void baseline_compare(struct baseline *baseline, struct report *report);

#endif
