/* A file in memory, for code that wants a path or a descriptor. */
#ifndef FUZZ_GENERATOR_MEMORY_FILE_H
#define FUZZ_GENERATOR_MEMORY_FILE_H

#include <stddef.h>

struct memory_file {
    int descriptor;
    char path[32];
};

struct memory_file memory_file_new(const void *bytes, size_t size);
void memory_file_free(struct memory_file *file);

#endif
