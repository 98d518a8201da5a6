/* Writes JSON a value at a time, so that a large report is never whole in memory. Each function
 * takes over its value. "<" is escaped, so the text is safe inside a page's script element. */
#ifndef REPORT_OUTPUT_JSON_STREAM_H
#define REPORT_OUTPUT_JSON_STREAM_H

#include "report/report.h"

#include <jansson.h>
#include <stdio.h>

void put_json(FILE *out, json_t *value);

/* "{" and an object's members, for the caller to add more and close. */
void put_members(FILE *out, json_t *object);

/* An array's item on a line of its own, after a comma unless `index` is 0. */
void put_item(FILE *out, size_t index, json_t *value);

/* Any bytes, made printable; null for NULL. */
json_t *text_value(const char *text);
json_t *address_value(uint64_t address);
json_t *count_value(uint64_t count);

/* What both the JSON report and the page hold. */
json_t *totals_value(const struct report *report, const struct totals *totals);
json_t *overview_value(const struct report *report);
json_t *module_value(const struct report *report, const struct module *module);

/* One more member: the inputs that reached something first, or that did not end well. */
void put_notable_inputs(FILE *out, const struct report *report);

#endif
