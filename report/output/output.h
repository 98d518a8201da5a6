/* The writers. Each takes an analysed report; the caller checks the stream for errors. */
#ifndef REPORT_OUTPUT_OUTPUT_H
#define REPORT_OUTPUT_OUTPUT_H

#include "report/report.h"

#include <stdio.h>

void write_summary(const struct report *report, FILE *out);
void write_drcov(const struct report *report, FILE *out);
void write_lcov(const struct report *report, FILE *out);
void write_json(const struct report *report, FILE *out);
void write_html(const struct report *report, FILE *out);

/* Without any, there is no lcov to write. */
bool report_has_lines(const struct report *report);

#endif
