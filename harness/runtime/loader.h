/* Maps a program and its interpreter, as the kernel would have. */
#ifndef HARNESS_RUNTIME_LOADER_H
#define HARNESS_RUNTIME_LOADER_H

#include "harness/runtime/thread.h"

#include <elf.h>

/* Whether a file that begins so is an x86-64 program. */
bool loader_takes(const void *head);

/* Loads the open file, and puts what the program is to know into `auxiliary`. Returns the address
 * of the first instruction, and gives the program's own in `start`. Exits if it fails. */
uint64_t loader_load(int file, Elf64_auxv_t *auxiliary, uint64_t *start);

/* The entry of this type, or the list's last. */
Elf64_auxv_t *auxiliary_entry(Elf64_auxv_t *auxiliary, uint64_t type);

#endif
