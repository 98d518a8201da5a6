/* The writers. Each takes an analysed report; the caller checks the stream for errors. */
#ifndef REPORT_OUTPUT_OUTPUT_H
#define REPORT_OUTPUT_OUTPUT_H

#include "report/report.h"

#include <stdio.h>

typedef bool report_writer(const struct report *report, FILE *out, struct error *error);

report_writer write_summary, write_drcov, write_lcov, write_json, write_html;

/* Without any, there is no lcov to write. */
bool report_has_lines(const struct report *report);

#endif
