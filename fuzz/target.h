/* What every fuzz target needs. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include "fuzz/generator/dice.h"
#include "fuzz/generator/memory_file.h"
#include "fuzz/generator/require.h"
#include "ptedge/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Any CPU, with filters around `address`. It takes CONFIG_BYTES of input; zeros give the default.
 */
struct ptedge_config choose_config(struct dice *dice, uint64_t address);
#define CONFIG_BYTES 10

#endif
