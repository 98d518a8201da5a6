/* Names that come from a target or a user. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stddef.h>

#define TEXT_ESCAPE_LENGTH 4

/* Holds any path, also if each of its bytes is escaped. */
#define TEXT_SIZE 16384

/* Copies as much of `text` as fits, as valid UTF-8 on one line: control characters and stray bytes
 * become \xNN. Returns `buffer`. */
char *text_printable(const char *text, char *buffer, size_t size);

/* The same for an array. */
#define PRINTABLE(text, array) text_printable(text, array, sizeof(array))

/* The caller frees it. NULL if out of memory. */
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

#endif
