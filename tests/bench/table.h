/* The results, as Markdown tables and as a chart. */
#ifndef TESTS_BENCH_TABLE_H
#define TESTS_BENCH_TABLE_H

#include "base/array.h"

/* Speeds are in MB/s, and 0 for a decoder that cannot read the set. */
struct cell {
    const char *work, *set, *peer;
    double ours, theirs;
};

struct table {
    ARRAY(struct cell) cells;
};

/* Shows the speeds on standard error too. */
void table_add(struct table *table, const struct cell *cell);

/* For each peer, the ratios: a row for each set, a column for each work, and their means and worst
 * cases. */
void table_print(const struct table *table);

/* Draws the mean and worst ratios to libxdc as SVG. Exits with a message on error. */
void table_draw(const struct table *table, const char *path);

#endif
