/* Steps through a JSON file's outer objects and arrays, and has Jansson parse the values in them
 * one at a time: as one tree, a report takes 14 times its size. After a fault, nothing is read. */
#ifndef REPORT_JSON_READER_H
#define REPORT_JSON_READER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct json_reader {
    FILE *file;
    size_t newlines; /* read so far */
    char *fault;     /* the first, with its line; NULL if there is none */
    json_t *key, *value;
    size_t given; /* bytes of the value being parsed, of which `last` is the last */
    int last;
};

/* False with errno set. */
bool json_reader_open(struct json_reader *reader, const char *path);
void json_reader_close(struct json_reader *reader);
void json_reader_fail(struct json_reader *reader, const char *cause);

/* Each moves to an object's or array's value number `index`, counted up from 0, which must then be
 * read. NULL or false after the last. A key lasts until the next. */
const char *json_reader_key(struct json_reader *reader, size_t index);
bool json_reader_item(struct json_reader *reader, size_t index);

/* The next value, which lasts until the one after it; NULL after a fault. */
const json_t *json_reader_value(struct json_reader *reader);
void json_reader_skip(struct json_reader *reader);

/* Fails unless only white space is left. */
void json_reader_end(struct json_reader *reader);

#endif
