/* Private folders for an input and what the target writes beside it. */
#ifndef HARNESS_SCRATCH_H
#define HARNESS_SCRATCH_H

#include <limits.h>
#include <stdbool.h>

/* Makes a folder in `parent`, after removing those there whose makers were killed. Returns a
 * descriptor that marks it as in use until it is closed, or -1 with errno set and `path` empty. */
int scratch_make(const char *parent, char path[PATH_MAX]);

/* Removes a file, or a folder with all that is in it. */
void scratch_remove(const char *path);

#endif
