/* The constants that a target compares with, and the words that it refers to, for a fuzzer's
 * dictionary. */
#ifndef FEEDBACK_DICTIONARY_H
#define FEEDBACK_DICTIONARY_H

#include "base/index.h"
#include "binary/constants/token.h"

/* More tokens would leave each too small a chance of being tried. */
#define DICTIONARY_MAX_TOKENS 1024
#define DICTIONARY_MAX_CODE ((uint64_t)4 << 20)

/* All zero is an empty dictionary. */
struct dictionary {
    struct token tokens[DICTIONARY_MAX_TOKENS];
    size_t count;
    uint64_t scanned_bytes;
    struct index known;
};

/* Adds the tokens of an ELF file, until one of the limits above is reached. Tokens that random
 * mutation finds by itself are left out. */
void dictionary_add_file(struct dictionary *dictionary, const char *path);
void dictionary_clear(struct dictionary *dictionary);

#endif
