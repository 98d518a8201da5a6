#include "cli/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns the text after the digits, or NULL. Unlike strtoull alone, it refuses a sign. */
static const char *parse_digits(const char *text, int base, uint64_t *value)
{
    char *rest;

    if (!isxdigit((unsigned char)*text))
        return NULL;
    errno = 0;
    *value = strtoull(text, &rest, strncasecmp(text, "0x", 2) == 0 ? 16 : base);
    return errno || rest == text ? NULL : rest;
}

bool parse_address(const char *text, uint64_t *value)
{
    const char *rest = parse_digits(text, 16, value);
    return rest && !*rest;
}

bool parse_number(const char *text, uint64_t *value)
{
    const char *rest = parse_digits(text, 10, value);
    return rest && !*rest;
}

bool parse_size(const char *text, uint64_t *value)
{
    static const char units[] = "KMG";
    const char *rest = parse_digits(text, 10, value);

    if (!rest || !*rest)
        return rest != NULL;
    const char *unit = strchr(units, toupper((unsigned char)*rest++));
    if (!unit || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return false;
    return !__builtin_mul_overflow(*value, UINT64_C(1024) << (10 * (unit - units)), value);
}

uint64_t size_option(struct argp_state *state, const char *name, const char *text)
{
    uint64_t size = 0;

    if (!parse_size(text, &size))
        argp_error(state, "%s %s: expected a size, as in 256K or 64M", name, text);
    return size;
}

unsigned jobs_option(struct argp_state *state, const char *text, unsigned most)
{
    uint64_t jobs = 0;

    if (!parse_number(text, &jobs) || !jobs || jobs > most)
        argp_error(state, "-j takes a number from 1 to %u, not '%s'", most, text);
    return (unsigned)jobs;
}
