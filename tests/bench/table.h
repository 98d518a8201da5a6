/* The results, as a Markdown table and as a chart. */
#ifndef TESTS_BENCH_TABLE_H
#define TESTS_BENCH_TABLE_H

#include "base/array.h"
#include "tests/bench/measure.h"

struct row {
    const char *work, *set, *peer;
    struct speed ours, theirs;
};

struct table {
    ARRAY(struct row) rows;
};

/* Prints the row too. */
void table_add(struct table *table, const struct row *row);

/* Prints the geometric mean of the ratios of each work and peer that has several sets. */
void table_print_means(const struct table *table);

/* Draws the ratios to libxdc as SVG. Exits with a message on error. */
void table_draw(const struct table *table, const char *path);

#endif
