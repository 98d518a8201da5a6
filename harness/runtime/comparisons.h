/* Tells the instructions that compare, and reads their operands. */
#ifndef HARNESS_RUNTIME_COMPARISONS_H
#define HARNESS_RUNTIME_COMPARISONS_H

#include "harness/runtime/instruction.h"
#include "harness/runtime/thread.h"

/* False if the instruction is not worth a probe. Else fills in all but the place and address. */
bool comparison_describe(const struct instruction *instruction, struct probe *probe);

/* Of the instruction at guest->ip, before it runs. False if there is nothing to read. */
bool comparison_read(const struct guest *guest, struct reading *reading);

#endif
