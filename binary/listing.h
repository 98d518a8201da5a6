/* Code as printable text. Each function writes to `text`, of TEXT_SIZE bytes, and returns it. */
#ifndef BINARY_LISTING_H
#define BINARY_LISTING_H

#include "base/text.h"
#include "binary/cfg/cfg.h"

/* Demangled, or sub_ADDRESS. */
char *listing_function(const struct function *function, char *text);

/* Intel syntax, with the string or symbol that it refers to after " ; ". A direct branch to a
 * known block is its mnemonic alone. `size` is set, to 1 if there is no instruction. */
char *listing_instruction(const struct cfg *cfg, uint64_t address, unsigned *size, char *text);

/* The branch that ends a block, after the instruction that set its flags if the block has it. */
char *listing_condition(const struct cfg *cfg, const struct basic_block *block, char *text);

/* The values for which the switch that ends a block goes to a wanted target, such as "1, 97 'a'..99
 * 'c'", cut off at about `length` bytes. NULL if none is known. */
char *listing_cases(const struct cfg *cfg, const struct basic_block *block,
                    bool (*wants)(const void *context, const struct switch_case *),
                    const void *context, size_t length, char *text);

#endif
