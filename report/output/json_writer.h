/* Writes JSON a value at a time, so that a large report is never whole in memory. */
#ifndef REPORT_OUTPUT_JSON_WRITER_H
#define REPORT_OUTPUT_JSON_WRITER_H

#include "report/json_memory.h"
#include "report/report.h"

#include <stdio.h>
#include <yajl/yajl_gen.h>

struct json_writer {
    yajl_gen generator;
    FILE *out; /* if NULL, the text gathers in `text` */
    ARRAY(char) text;
    bool starts_line; /* the next key or object does */
    ARRAY(char) printable;
    jmp_buf escape;
    bool out_of_memory;
};

bool json_start(struct json_writer *json, FILE *out, struct error *error);
bool json_finish(struct json_writer *json, struct error *error);

/* Each writes a member of an object, or with no key an item of an array. A bracket is one of [{}].
 */
void json_open(struct json_writer *json, const char *key, char bracket);
void json_close(struct json_writer *json, char bracket);
void json_count(struct json_writer *json, const char *key, uint64_t count);
void json_integer(struct json_writer *json, const char *key, int64_t integer);
void json_address(struct json_writer *json, const char *key, uint64_t address);
void json_flag(struct json_writer *json, const char *key, bool flag);

/* Any bytes, made printable; null for NULL. */
void json_text(struct json_writer *json, const char *key, const char *text);

/* json.c: the members that the JSON report and the page both have. */
void json_dependence(struct json_writer *json, const char *key, enum dependence dependence);
void json_overview(struct json_writer *json, const struct report *report);
void json_module_overview(struct json_writer *json, const struct report *report,
                          const struct module *module);

#endif
