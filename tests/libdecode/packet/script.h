/* Traces written as text: statements end at ';' or a new line, and numbers are hexadecimal. */
#ifndef TESTS_PACKET_SCRIPT_H
#define TESTS_PACKET_SCRIPT_H

#include "base/array.h"

#include <string.h>

struct statement {
    const char *words[6]; /* "" after the last */
};

typedef ARRAY(uint8_t) byte_list;

static inline bool statement_is(const struct statement *statement, const char *name)
{
    return strcmp(statement->words[0], name) == 0;
}

static inline uint64_t statement_number(const struct statement *statement, size_t index)
{
    return strtoull(statement->words[index], NULL, 16);
}

void script_append_hex(byte_list *bytes, const char *hex);

/* Each returns false if the statement is not one of its own. */

/* Packets: psb, psbend, pad, ovf, mode64, "tnt !.!", "pge IP", "tip IP", "tip16 IP", "fup IP",
 * "pgd [IP]", "tsc N", "tma CTC FC", "mtc N", "cyc N", "cbr N", and "raw HEX". */
bool script_packet(const struct statement *statement, byte_list *packets);

/* A perf.data or a sideband file; script_perf.c lists the statements. */
bool script_perf(const struct statement *statement, byte_list *packets);
bool script_perf_end(void);

#endif
