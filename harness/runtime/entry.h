/* Watches for the entry, where the process becomes the fork server. */
#ifndef HARNESS_RUNTIME_ENTRY_H
#define HARNESS_RUNTIME_ENTRY_H

#include "harness/runtime/cache.h"

/* `stack` is as the program's first instruction, at `start`, finds it. */
void entry_open(const char *path, uint64_t start, const uint64_t *stack);

void entry_set(uint64_t address);

/* No block may run into the entry or an exit, as only the dispatcher looks for those. */
bool entry_lies_in(uint64_t start, uint64_t end);

/* For each address that comes to the dispatcher, with the exit that led there or NULL. */
bool entry_is_reached(const struct guest *guest, const struct exit *exit);

/* A program that makes a system call before it has named a main has none, as Go's have not. It is
 * started again, to be served at its first instruction. */
void entry_before_syscall(struct thread *thread);

/* For a program that calls the runtime at its entry. False if there is none to come. */
bool entry_is_awaited(void);

/* The entry has been reached. */
void entry_close(void);

#endif
