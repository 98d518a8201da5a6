#include "feedback/dictionary.h"

#include "binary/constants/comparisons.h"

/* afl-fuzz warns of longer ones, and the mutator still has them. */
#define LONGEST_TOKEN 32

static bool is_small_negative(const struct token *token)
{
    for (unsigned i = 1; i < token->size; i++)
        if (token->bytes[i] != 0xff)
            return false;
    return true;
}

static bool add_token(void *context, const struct branch_comparison *comparison)
{
    struct dictionary *dictionary = context;
    struct token token =
        (comparison->taken.token.size ? &comparison->taken : &comparison->not_taken)->token;

    token.size = (uint8_t)token_significant_size(&token);
    if (!comparison->ordered && token.size > 1 && token.size <= LONGEST_TOKEN &&
        !is_small_negative(&token) &&
        index_add_hash(&dictionary->known, XXH3_64bits(token.bytes, token.size)))
        dictionary->tokens[dictionary->count++] = token;
    return dictionary->count < DICTIONARY_MAX_TOKENS;
}

static bool is_full(const struct dictionary *dictionary)
{
    return dictionary->count == DICTIONARY_MAX_TOKENS ||
           dictionary->scanned_bytes == DICTIONARY_MAX_CODE;
}

void dictionary_add_file(struct dictionary *dictionary, const char *path)
{
    struct error ignored;
    struct binary *binary = is_full(dictionary) ? NULL : binary_open(path, &ignored);

    for (unsigned i = 0; binary && i < binary->segments.count && !is_full(dictionary); i++) {
        const struct binary_range *code = &binary->segments.items[i];
        uint64_t allowed = DICTIONARY_MAX_CODE - dictionary->scanned_bytes;
        uint64_t size = code->size < allowed ? code->size : allowed;

        if (!code->executable)
            continue;
        comparisons_scan(binary, code->address, code->address + size, add_token, dictionary);
        dictionary->scanned_bytes += size;
    }
    binary_free(binary);
}

void dictionary_clear(struct dictionary *dictionary)
{
    index_free(&dictionary->known);
    dictionary->count = dictionary->scanned_bytes = 0;
}
