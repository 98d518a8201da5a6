/* Finds the words that a program's code refers to, directly or through a table. */
#ifndef BINARY_CONSTANTS_WORDS_H
#define BINARY_CONSTANTS_WORDS_H

#include "binary/binary.h"
#include "binary/constants/token.h"

typedef void word_visitor(void *context, const struct token *word, bool is_in_table);

/* Visits those of 64-bit code from `start` up to `end`, some more than once. A word is a short
 * string that looks like a keyword and not like a message, or a tag of four characters. */
void words_scan(const struct binary *binary, uint64_t start, uint64_t end, word_visitor *visit,
                void *context);

#endif
