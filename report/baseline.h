/* An earlier JSON report, to compare with. */
#ifndef REPORT_BASELINE_H
#define REPORT_BASELINE_H

#include "report/report.h"

#define JSON_FORMAT "ptedge-coverage"
#define JSON_VERSION 1

struct baseline;

/* NULL after saying what is wrong with the file. `path` must outlive the report. */
struct baseline *baseline_read(const char *path);

/* Marks and counts the gained and lost blocks of an analysed report. */
void baseline_compare(struct baseline *baseline, struct report *report);

/* Takes NULL. */
void baseline_free(struct baseline *baseline);

#endif
