/* A failure on its way to the user. The library below has status codes in its place. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

/* A failure has a code of its own only if a caller acts on it. Nobody matches on the text. */
enum error_code {
    ERROR_OTHER,
    ERROR_NO_MEMORY,
    ERROR_ENDED_EARLY, /* a target was loaded, but ended before its entry */
    ERROR_NOT_LOADED,  /* the dynamic loader gave up on a target */
};

struct error {
    enum error_code code;
    char text[1024]; /* the cause and the fix, with no prefix and no final newline */
};

/* Each fills `error`, and returns false. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
__attribute__((format(printf, 3, 4))) bool error_set_code(struct error *error, enum error_code code,
                                                          const char *format, ...);
bool error_no_memory(struct error *error);

#endif
