/* Instructions as text. Results are printable, and the caller's to free. */
#ifndef REPORT_OUTPUT_LISTING_H
#define REPORT_OUTPUT_LISTING_H

#include "binary/disassembler.h"
#include "report/report.h"

/* Intel syntax, with the string or symbol that it refers to after " ; ". A direct branch to a
 * known block is its mnemonic alone. `size` is set, to 1 if there is no instruction. */
char *listing_instruction(const struct module *module, struct disassembler *disassembler,
                          uint64_t address, unsigned *size);

/* The branch that ends a block, after the instruction that set its flags if the block has it. */
char *listing_condition(const struct module *module, const struct basic_block *block);

/* "file.c:12", or NULL. */
char *listing_source(const struct module *module, uint64_t address);

/* Such as "never taken". */
char *listing_verdict(const struct frontier_branch *branch);

#endif
