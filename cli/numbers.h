/* Numbers as users type them. Each parser takes the whole text and returns false if it is bad. */
#ifndef CLI_NUMBERS_H
#define CLI_NUMBERS_H

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

/* Hexadecimal, with or without 0x. */
bool parse_address(const char *text, uint64_t *value);

/* Decimal, or hexadecimal with 0x. */
bool parse_number(const char *text, uint64_t *value);

/* A number with an optional K, M or G, also as KB or KiB, in either case; all are powers of 1024.
 */
bool parse_size(const char *text, uint64_t *value);

/* These give the value of an option, or end the program with a usage error. */
uint64_t size_option(struct argp_state *state, const char *name, const char *text);
unsigned jobs_option(struct argp_state *state, const char *text, unsigned most);

#endif
