/* Names that come from a target or a user. Results are the caller's to free. */
#ifndef REPORT_TEXT_H
#define REPORT_TEXT_H

#include "binary/demangle.h"
#include "report/memory.h"

#include <string.h>

#define printable_copy(text) allocated(strdup(PRINTABLE(text, (char[TEXT_SIZE]){0})))
#define text_demangled(text) allocated(strdup(demangle(text, (char[TEXT_SIZE]){0}, TEXT_SIZE)))
#define text_format(...) ((char *)allocated(text_format(__VA_ARGS__)))
#define text_warn(...)                                                                             \
    do {                                                                                           \
        char *text_ = text_format(__VA_ARGS__), *shown_ = printable_copy(text_);                   \
        warnx("%s", shown_);                                                                       \
        free(shown_);                                                                              \
        free(text_);                                                                               \
    } while (0)

#endif
