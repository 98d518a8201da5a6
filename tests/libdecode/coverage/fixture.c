#include "tests/libdecode/coverage/fixture.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_EDGES 64

void append_hex(struct bytes *bytes, const char *hex)
{
    for (char *end;; hex = end) {
        unsigned long value = strtoul(hex, &end, 16);
        if (end == hex)
            return;
        assert_true(bytes->count < sizeof bytes->items);
        bytes->items[bytes->count++] = (uint8_t)value;
    }
}

ptedge_image *image_of(const char *hex)
{
    ptedge_image *image = ptedge_image_new();
    struct bytes code = {0};

    append_hex(&code, hex);
    assert_int_equal(ptedge_image_add_memory(image, code.items, code.count, CODE_ADDRESS, NULL, 0),
                     PTEDGE_OK);
    return image;
}

void feed_hex(ptedge_coverage *coverage, unsigned stream, const char *hex)
{
    static struct bytes trace;

    trace.count = 0;
    append_hex(&trace, hex);
    assert_int_equal(ptedge_coverage_feed(coverage, stream, trace.items, trace.count), PTEDGE_OK);
}

struct edge_list {
    struct ptedge_edge items[MAX_EDGES];
    size_t count;
};

static int compare_edges(const void *first, const void *second)
{
    const struct ptedge_edge *a = first, *b = second;

    return (int)(a->from.address != b->from.address ? a->from.address - b->from.address
                                                    : a->to.address - b->to.address);
}

static void collect(void *context, const struct ptedge_edge *edge)
{
    struct edge_list *list = context;

    if (edge->kind == PTEDGE_EDGE_START || edge->kind == PTEDGE_EDGE_STOP)
        return;
    for (size_t i = 0; i < list->count; i++)
        if (compare_edges(&list->items[i], edge) == 0) {
            list->items[i].count += edge->count;
            return;
        }
    assert_true(list->count < MAX_EDGES);
    list->items[list->count++] = *edge;
}

const char *edges_of(ptedge_coverage *coverage)
{
    static char text[MAX_EDGES * 64];
    struct edge_list list = {0};
    FILE *file = fmemopen(memset(text, 0, sizeof text), sizeof text, "w");

    assert_int_equal(ptedge_coverage_edges(coverage, collect, &list), PTEDGE_OK);
    qsort(list.items, list.count, sizeof *list.items, compare_edges);
    for (size_t i = 0; i < list.count; i++) {
        const struct ptedge_edge *edge = &list.items[i];
        fprintf(file, "%s%" PRIx64 ">%" PRIx64, i ? " " : "", edge->from.address, edge->to.address);
        if (edge->count != 1)
            fprintf(file, "*%" PRIu64, edge->count);
    }
    fclose(file);
    return text;
}
