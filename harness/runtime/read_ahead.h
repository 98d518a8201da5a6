/* Parsers read and seek in their input in many small calls. Once a few have come in a row, the rest
 * are answered from a copy of the file, until any call that could see or change it. */
#ifndef HARNESS_RUNTIME_READ_AHEAD_H
#define HARNESS_RUNTIME_READ_AHEAD_H

#include "harness/runtime/thread.h"

/* Before every system call. Returns whether it has made the call, and given its result. */
bool read_ahead_answers(const struct thread *thread, long number, const uint64_t *arguments,
                        long *result);

/* Gives the kernel the file's offset again. */
void read_ahead_end(void);

#endif
