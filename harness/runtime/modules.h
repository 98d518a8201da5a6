/* What ptedge knows of this process's code. It must hear of code before that runs. It need not
 * hear again of what a later run maps or generates in the same place. All of this needs the lock.
 */
#ifndef HARNESS_RUNTIME_MODULES_H
#define HARNESS_RUNTIME_MODULES_H

#include "harness/runtime/address_space.h"
#include "harness/runtime/cache.h"

/* Reports a file that is mapped as code. Returns its number, or 0 if it counts as generated. */
uint32_t module_of_file(int descriptor, const struct mapping *mapping);

/* Whether the next run might find no numbers left. */
bool modules_are_crowded(void);

/* The number for code that has no file and never changes, and is not traced. */
#define MODULE_VDSO 1

bool module_is_chosen(uint32_t module);
bool module_is_traced(uint32_t module);

/* A name for an address in a file that is the same wherever the file is mapped. */
uint64_t module_place(uint32_t module, uint64_t address);

/* Regions of generated code are numbered in the order in which they first run, so that the number
 * does not depend on their addresses. */
uint32_t region_number(uint64_t origin);
extern uint32_t region_count;

/* Takes back all numbers but the first `count`. Those regions get one anew when they next run. */
void regions_forget(uint32_t count);

/* Reports again the files of the snapshot that a run has covered with other code. */
void modules_refresh(void);

/* Reports a block of generated code, unless ptedge has these bytes. */
void module_report_block(struct translated_block *block);

#endif
