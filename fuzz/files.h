/* The only files that an image can open, so that a path in an input reaches no real one. */
#ifndef FUZZ_FILES_H
#define FUZZ_FILES_H

#include "fuzz/target.h"

/* Makes a file appear at `path`, which must stay, until files_clear. Returns its descriptor. */
int files_add(const char *path, const void *bytes, size_t size);
void files_clear(void);

#endif
