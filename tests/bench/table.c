#include "tests/bench/table.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHART_WIDTH 720
#define LABEL_WIDTH 200
#define BAR_WIDTH 440
#define LINE_HEIGHT 22

static double ratio(const struct row *row)
{
    double theirs = row->theirs.megabytes_per_second;

    return theirs > 0 ? row->ours.megabytes_per_second / theirs : 0;
}

void table_add(struct table *table, const struct row *row)
{
    const double *shares = row->ours.shares;

    if (!table->rows.count)
        puts("| work | set | MB/s | peer | its MB/s | ratio | runs, steps, engine (%) |\n"
             "|---|---|--:|---|--:|--:|--:|");
    if (!ARRAY_RESERVE(table->rows, 1))
        errx(EXIT_FAILURE, "out of memory");
    table->rows.items[table->rows.count++] = *row;
    printf("| %s | %s | %.1f | %s | ", row->work, row->set, row->ours.megabytes_per_second,
           row->peer);
    if (ratio(row) > 0)
        printf("%.1f | %.2f |", row->theirs.megabytes_per_second, ratio(row));
    else
        printf("fails | |");
    if (shares[0] + shares[1] + shares[2] > 0)
        printf(" %.1f, %.1f, %.1f", 100 * shares[0], 100 * shares[1], 100 * shares[2]);
    puts(" |");
}

static bool same_comparison(const struct row *a, const struct row *b)
{
    return ratio(a) > 0 && ratio(b) > 0 && strcmp(a->work, b->work) == 0 &&
           strcmp(a->peer, b->peer) == 0;
}

void table_print_means(const struct table *table)
{
    const struct row *rows = table->rows.items, *end = rows + table->rows.count;

    for (const struct row *row = rows; row < end; row++) {
        double logarithms = 0;
        unsigned count = 0;
        const struct row *last = NULL;
        for (const struct row *other = rows; other < end; other++)
            if (same_comparison(row, other)) {
                logarithms += log(ratio(other));
                count++;
                last = other;
            }
        if (count > 1 && last == row)
            printf("| %s | geometric mean | | %s | | %.2f | |\n", row->work, row->peer,
                   exp(logarithms / count));
    }
}

static bool is_drawn(const struct row *row)
{
    return ratio(row) > 0 && strcmp(row->peer, "libxdc") == 0;
}

static void write_text(FILE *file, const char *text)
{
    for (; *text; text++)
        fprintf(file, strchr("<>&", *text) ? "&#%d;" : "%c", *text);
}

void table_draw(const struct table *table, const char *path)
{
    const struct row *rows = table->rows.items, *end = rows + table->rows.count;
    FILE *file = fopen(path, "w");
    double most = 1;
    int lines = 0, y = LINE_HEIGHT;

    if (!file)
        err(EXIT_FAILURE, "%s", path);
    for (const struct row *row = rows; row < end; row++) {
        lines += is_drawn(row);
        most = is_drawn(row) ? fmax(most, ratio(row)) : most;
    }
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='%d' font-weight='bold'>Decoding speed, as a multiple of libxdc's "
            "(dashed)</text>\n",
            CHART_WIDTH, (lines + 2) * LINE_HEIGHT, LABEL_WIDTH, y - 4);
    for (const struct row *row = rows; row < end; row++) {
        if (!is_drawn(row))
            continue;
        double length = ratio(row) / most * BAR_WIDTH;
        y += LINE_HEIGHT;
        fprintf(file, "<text x='%d' y='%d' text-anchor='end'>", LABEL_WIDTH - 8, y);
        write_text(file, row->set);
        fprintf(file,
                ", %s</text><rect x='%d' y='%d' width='%.0f' height='16' fill='#2b6cb0'/>"
                "<text x='%.0f' y='%d'>%.1f</text>\n",
                row->work, LABEL_WIDTH, y - 13, length, LABEL_WIDTH + length + 6, y, ratio(row));
    }
    fprintf(
        file,
        "<path d='M%.0f %dV%d' stroke='#d97706' stroke-width='2' stroke-dasharray='4'/>\n</svg>\n",
        LABEL_WIDTH + BAR_WIDTH / most, LINE_HEIGHT + 4, y + 8);
    if (fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}
