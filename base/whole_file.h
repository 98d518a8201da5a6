/* A file that is written whole or not at all: a draft beside it takes its place at the end. */
#ifndef BASE_WHOLE_FILE_H
#define BASE_WHOLE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

struct whole_file {
    FILE *stream;         /* open to write and to read back */
    char path[PATH_MAX];  /* with links resolved, so that the file is replaced and not a link */
    char draft[PATH_MAX]; /* a signal handler may unlink it */
};

/* Each is false with errno set. A file that exists keeps its mode; if it is no regular file, the
 * error is EISDIR or ESPIPE. */
bool whole_file_open(struct whole_file *file, const char *path);

/* Optional: puts the draft on the disk, so that nothing but the renaming is left to fail. */
bool whole_file_sync(struct whole_file *file);

/* Each closes the file, and leaves no draft. Discarding takes one that is closed, or all zero. */
bool whole_file_commit(struct whole_file *file);
void whole_file_discard(struct whole_file *file);

#endif
