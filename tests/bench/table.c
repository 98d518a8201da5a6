#include "tests/bench/table.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHART_WIDTH 720
#define LABEL_WIDTH 150
#define BAR_WIDTH 460
#define LINE_HEIGHT 22

#define FOR_EACH_CELL(cell, table)                                                                 \
    for (const struct cell *(cell) = (table)->cells.items;                                         \
         (cell) < (table)->cells.items + (table)->cells.count; (cell)++)

/* The ratios of the cells that match a pattern, in which NULL matches all. */
struct ratios {
    const struct cell *first;
    double mean, worst; /* 0 if there is none */
};

static bool matches(const char *name, const char *pattern)
{
    return !pattern || strcmp(name, pattern) == 0;
}

static struct ratios find_ratios(const struct table *table, const char *peer, const char *work,
                                 const char *set)
{
    struct ratios ratios = {NULL, 0, 0};
    double logarithms = 0, count = 0;

    FOR_EACH_CELL(cell, table)
    {
        if (!matches(cell->peer, peer) || !matches(cell->work, work) || !matches(cell->set, set) ||
            cell->theirs <= 0)
            continue;
        double ratio = cell->ours / cell->theirs;
        ratios.worst = ratios.first ? fmin(ratios.worst, ratio) : ratio;
        ratios.first = ratios.first ? ratios.first : cell;
        logarithms += log(ratio);
        ratios.mean = exp(logarithms / ++count);
    }
    return ratios;
}

static bool heads_column(const struct table *table, const char *peer, const struct cell *cell)
{
    return find_ratios(table, peer, cell->work, NULL).first == cell;
}

void table_add(struct table *table, const struct cell *cell)
{
    if (!ARRAY_PUSH(table->cells, *cell))
        errx(EXIT_FAILURE, "out of memory");
    fprintf(stderr, "%s, %s: %.1f MB/s; %s: %.1f\n", cell->work, cell->set, cell->ours, cell->peer,
            cell->theirs);
}

/* With no set, the mean or the worst of all. */
static void print_row(const struct table *table, const char *peer, const char *set, bool is_worst)
{
    printf("| %s |", set ? set : is_worst ? "**worst**" : "**geometric mean**");
    FOR_EACH_CELL(cell, table)
    {
        struct ratios ratios = find_ratios(table, peer, cell->work, set);
        if (heads_column(table, peer, cell))
            printf(ratios.first ? " %.2f |" : " |", is_worst ? ratios.worst : ratios.mean);
    }
    putchar('\n');
}

static void print_peer(const struct table *table, const char *peer)
{
    printf("\n| times %s |", peer);
    FOR_EACH_CELL(cell, table)
    if (heads_column(table, peer, cell))
        printf(" %s |", cell->work);
    printf("\n|---|");
    FOR_EACH_CELL(cell, table)
    if (heads_column(table, peer, cell))
        printf("--:|");
    putchar('\n');
    FOR_EACH_CELL(cell, table)
    if (find_ratios(table, peer, NULL, cell->set).first == cell)
        print_row(table, peer, cell->set, false);
    print_row(table, peer, NULL, false);
    print_row(table, peer, NULL, true);
}

void table_print(const struct table *table)
{
    FOR_EACH_CELL(cell, table)
    if (find_ratios(table, cell->peer, NULL, NULL).first == cell)
        print_peer(table, cell->peer);
}

void table_draw(const struct table *table, const char *path)
{
    FILE *file = fopen(path, "w");
    double most = 1;
    int lines = 0, y = LINE_HEIGHT;

    if (!file)
        err(EXIT_FAILURE, "%s", path);
    FOR_EACH_CELL(cell, table)
    {
        lines += heads_column(table, "libxdc", cell);
        most = fmax(most, find_ratios(table, "libxdc", cell->work, NULL).mean);
    }
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='%d' font-weight='bold'>Speed as a multiple of libxdc's (dashed): "
            "mean, and worst (dark)</text>\n",
            CHART_WIDTH, (lines + 2) * LINE_HEIGHT, LABEL_WIDTH, y - 4);
    FOR_EACH_CELL(cell, table)
    {
        struct ratios ratios = find_ratios(table, "libxdc", cell->work, NULL);
        double length = ratios.mean / most * BAR_WIDTH;
        if (ratios.first != cell)
            continue;
        y += LINE_HEIGHT;
        fprintf(file,
                "<text x='%d' y='%d' text-anchor='end'>%s</text>"
                "<path d='M%d %dh%.0f' stroke='#90b8e0' stroke-width='16'/>"
                "<path d='M%d %dh%.0f' stroke='#2b6cb0' stroke-width='16'/>"
                "<text x='%.0f' y='%d'>%.1f, %.1f</text>\n",
                LABEL_WIDTH - 8, y, cell->work, LABEL_WIDTH, y - 5, length, LABEL_WIDTH, y - 5,
                ratios.worst / most * BAR_WIDTH, LABEL_WIDTH + length + 6, y, ratios.mean,
                ratios.worst);
    }
    fprintf(
        file,
        "<path d='M%.0f %dV%d' stroke='#d97706' stroke-width='2' stroke-dasharray='4'/>\n</svg>\n",
        LABEL_WIDTH + BAR_WIDTH / most, LINE_HEIGHT + 4, y + 8);
    if (fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}
