/* Bytes that a program compares something with. */
#ifndef BINARY_CONSTANTS_TOKEN_H
#define BINARY_CONSTANTS_TOKEN_H

#include <stdint.h>

#define TOKEN_MAX_SIZE 64

enum token_kind {
    TOKEN_NUMBER, /* little-endian, as wide as the comparison */
    TOKEN_BYTES,
    TOKEN_STRING, /* without its NUL */
};

struct token {
    uint8_t size; /* 0 for no token */
    uint8_t kind;
    uint8_t bytes[TOKEN_MAX_SIZE];
};

/* The size without a number's leading zeros: an input may hold it in a narrower field. */
static inline unsigned token_significant_size(const struct token *token)
{
    unsigned size = token->size;

    while (token->kind == TOKEN_NUMBER && size > 1 && !token->bytes[size - 1])
        size--;
    return size;
}

#endif
