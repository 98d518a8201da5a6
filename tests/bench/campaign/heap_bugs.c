/* A record parser with one silent heap error, which -DBUG=N chooses. None crashes by itself, and
 * whether one happens depends on a count or a value, not on an edge. */
#include <stdio.h>
#include <stdlib.h>

enum bug {
    OVERFLOW = 1,
    USE_AFTER_FREE,
    OVER_READ,
    UNDERFLOW
};

#ifndef BUG
#define BUG OVERFLOW
#endif

static const enum bug planted = BUG;
static volatile unsigned char sink;

/* NOLINTBEGIN(clang-analyzer-*): the errors are the point. */
static void parse(const unsigned char *record)
{
    unsigned char *volatile table = calloc(48, 1);
    if (planted == OVERFLOW && record[0] == 'w')
        for (int i = 0; i < 40 + record[1] % 16; i++)
            table[i] = record[2];
    if (planted == OVER_READ && record[0] == 'r')
        sink = table[record[1] % 52];
    if (planted == UNDERFLOW && record[0] == 'u')
        table[record[1] % 32 - 1] = 0;
    free(table);
    if (planted == USE_AFTER_FREE && record[0] == 'f')
        sink = table[20];
}
/* NOLINTEND(clang-analyzer-*) */

int main(int argc, char **argv)
{
    unsigned char record[4];
    FILE *file = fopen(argv[argc - 1], "rb");
    if (file && fread(record, sizeof record, 1, file) == 1)
        parse(record);
    return 0;
}
