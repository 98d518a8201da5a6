/* What every fuzz target needs. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include "fuzz/generator/dice.h"
#include "fuzz/generator/require.h"
#include "ptedge/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file in memory, for code that wants a path or a descriptor. */
struct memory_file {
    int descriptor;
    char path[32];
};

struct memory_file memory_file_new(const void *bytes, size_t size);
void memory_file_free(struct memory_file *file);

/* Any CPU, with filters around `address`. It takes CONFIG_BYTES of input; zeros give the default.
 */
struct ptedge_config choose_config(struct dice *dice, uint64_t address);
#define CONFIG_BYTES 10

#endif
