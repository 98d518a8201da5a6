#include "feedback/dictionary.h"

#include "binary/constants/comparisons.h"
#include "binary/constants/words.h"

/* afl-fuzz warns of longer ones, and the mutator still has them. */
#define LONGEST_TOKEN 32

/* Of each file. Most words are not in any input, so they get only a part of the room. */
#define MOST_WORDS 192

struct word {
    uint64_t rank; /* those of tables first, and then the shortest */
    struct token token;
};

struct words {
    ARRAY(struct word) list;
};

static bool is_small_negative(const struct token *token)
{
    for (unsigned i = 1; i < token->size; i++)
        if (token->bytes[i] != 0xff)
            return false;
    return true;
}

static void add_if_new(struct dictionary *dictionary, const struct token *token)
{
    if (dictionary->count < DICTIONARY_MAX_TOKENS &&
        index_add_hash(&dictionary->known, XXH3_64bits(token->bytes, token->size)))
        dictionary->tokens[dictionary->count++] = *token;
}

static bool add_token(void *context, const struct branch_comparison *comparison)
{
    struct dictionary *dictionary = context;
    struct token token =
        (comparison->taken.token.size ? &comparison->taken : &comparison->not_taken)->token;

    token.size = (uint8_t)token_significant_size(&token);
    if (!comparison->ordered && token.size > 1 && token.size <= LONGEST_TOKEN &&
        !is_small_negative(&token))
        add_if_new(dictionary, &token);
    return dictionary->count < DICTIONARY_MAX_TOKENS;
}

static void note_word(void *context, const struct token *token, bool is_in_table)
{
    struct words *words = context;
    uint64_t rank = (uint64_t)!is_in_table << 40 | (uint64_t)token->size << 32 | words->list.count;

    (void)ARRAY_PUSH(words->list, (struct word){rank, *token});
}

static void add_words(struct dictionary *dictionary, struct words *words)
{
    size_t most = dictionary->count + MOST_WORDS;

    SORT(words->list, compare_addresses);
    for (uint32_t i = 0; i < words->list.count && dictionary->count < most; i++)
        add_if_new(dictionary, &words->list.items[i].token);
    ARRAY_FREE(words->list);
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
    struct words words = {0};
    bool has_symbols = binary && binary_read_symbols(binary, &ignored);

    for (unsigned i = 0; binary && i < binary->segments.count && !is_full(dictionary); i++) {
        const struct binary_range *code = &binary->segments.items[i];
        uint64_t allowed = DICTIONARY_MAX_CODE - dictionary->scanned_bytes;
        uint64_t size = code->size < allowed ? code->size : allowed;

        if (!code->executable)
            continue;
        comparisons_scan(binary, code->address, code->address + size, add_token, dictionary);
        if (has_symbols)
            words_scan(binary, code->address, code->address + size, note_word, &words);
        dictionary->scanned_bytes += size;
    }
    add_words(dictionary, &words);
    binary_free(binary);
}

void dictionary_clear(struct dictionary *dictionary)
{
    index_free(&dictionary->known);
    dictionary->count = dictionary->scanned_bytes = 0;
}
