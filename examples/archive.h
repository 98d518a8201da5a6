#ifndef EXAMPLES_ARCHIVE_H
#define EXAMPLES_ARCHIVE_H

#include <stddef.h>
#include <stdint.h>

/* Returns the number of files in an archive, or -1 if it is bad. */
__attribute__((visibility("default"))) int archive_parse(const uint8_t *data, size_t size);

#endif
