#include "harness/hardware/filters.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define USER_SPACE_END (UINT64_C(1) << 47)
#define LONGEST_FILE 40

/* Addresses that need not be traced, and how much that is worth. */
struct hole {
    uint64_t start, end, weight;
};

/* The heaviest that were offered, in the order of their addresses. */
struct holes {
    unsigned count, room;
    struct hole items[PTEDGE_FILTERS];
};

static int by_start(const void *left, const void *right)
{
    const struct code_range *first = left, *second = right;
    return (first->start > second->start) - (first->start < second->start);
}

static void offer(struct holes *holes, struct hole hole)
{
    if (!hole.weight || hole.start >= hole.end)
        return;
    holes->items[holes->count++] = hole;
    if (holes->count <= holes->room)
        return;
    unsigned lightest = 0;
    for (unsigned i = 1; i < holes->count; i++)
        if (holes->items[i].weight < holes->items[lightest].weight)
            lightest = i;
    holes->count--;
    for (unsigned i = lightest; i < holes->count; i++)
        holes->items[i] = holes->items[i + 1];
}

/* Offers what lies between traced ranges, and returns their span. */
static struct filter_range offer_gaps(struct holes *holes, const struct code_range *code,
                                      size_t count, bool by_size)
{
    struct filter_range span = {0};
    uint64_t weight = 0;
    for (const struct code_range *range = code; range < code + count; range++) {
        if (!range->traced) {
            weight += range->end - range->start;
            continue;
        }
        if (span.end)
            offer(holes, (struct hole){span.end, range->start,
                                       by_size ? range->start - span.end : weight});
        else
            span.start = range->start;
        span.end = range->end > span.end ? range->end : span.end;
        weight = 0;
    }
    return span;
}

/* Offers each untraced range, less what has been mapped over it. */
static struct filter_range offer_untraced(struct holes *holes, const struct code_range *code,
                                          size_t count)
{
    uint64_t passed = 1;
    for (const struct code_range *range = code; range < code + count; range++) {
        uint64_t start = range->start > passed ? range->start : passed;
        uint64_t end =
            range + 1 < code + count && range[1].start < range->end ? range[1].start : range->end;
        if (!range->traced && start < end && end < USER_SPACE_END)
            offer(holes, (struct hole){start, end, end - start});
        passed = range->end > passed ? range->end : passed;
    }
    return (struct filter_range){0, USER_SPACE_END};
}

static void add_range(struct filters *filters, uint64_t start, uint64_t end)
{
    if (start < end)
        filters->ranges[filters->count++] = (struct filter_range){start, end};
}

struct filters filters_plan(struct code_range *code, size_t count, unsigned slots,
                            enum filter_reach reach)
{
    struct filters filters = {0};
    if (!slots || !count)
        return filters;
    qsort(code, count, sizeof *code, by_start);
    struct holes holes = {.room = slots - 1};
    struct filter_range span = reach == FILTER_OPEN
                                   ? offer_untraced(&holes, code, count)
                                   : offer_gaps(&holes, code, count, reach == FILTER_TIGHT);
    for (unsigned i = 0; i < holes.count; i++) {
        add_range(&filters, span.start, holes.items[i].start);
        span.start = holes.items[i].end;
    }
    add_range(&filters, span.start, span.end);
    return filters;
}

bool filters_hold(const struct filters *filters, uint64_t start, uint64_t end)
{
    for (unsigned i = 0; i < filters->count; i++)
        if (filters->ranges[i].start <= start && end <= filters->ranges[i].end)
            return true;
    return !filters->count;
}

/* `file` is empty, or '@' and a path. */
static bool set_filters(const struct filters *filters, int event, const char *file)
{
    char text[PTEDGE_FILTERS * (48 + LONGEST_FILE)] = "", *end = text;
    for (const struct filter_range *it = filters->ranges; it < filters->ranges + filters->count;
         it++)
        end +=
            snprintf(end, (size_t)(text + sizeof text - end),
                     "filter 0x%" PRIx64 "/0x%" PRIx64 "%s ", it->start, it->end - it->start, file);
    return ioctl(event, PERF_EVENT_IOC_SET_FILTER, text) == 0;
}

bool filters_apply(const struct filters *filters, int event)
{
    return set_filters(filters, event, "");
}

/* Naming the target's own files would trace nothing: a new task copies the addresses that were
 * found in the task on which the event was opened, not those of its parent. So the keeper maps a
 * file of its own at the very addresses, for as long as the kernel looks. */
bool filters_apply_by_file(const struct filters *filters, int event, struct keeper *keeper)
{
    char file[LONGEST_FILE];
    snprintf(file, sizeof file, "@" CHANNEL_PATH, keeper->pid, CHANNEL_LAUNCH);
    const struct filter_range *it = filters->ranges, *end = it + filters->count;
    while (it < end && keeper_ask_about(keeper, KEEPER_MAP, it->start, it->end - it->start) == 0)
        it++;
    bool applied = it == end && set_filters(filters, event, file);
    for (const struct filter_range *mapped = filters->ranges; mapped < it; mapped++)
        keeper_ask_about(keeper, KEEPER_UNMAP, mapped->start, mapped->end - mapped->start);
    return applied;
}

enum filter_support filters_try(unsigned slots, int event)
{
    struct filters filters = {0};
    for (uint64_t start = 0; filters.count < slots; start += 2)
        add_range(&filters, start, start + 1);
    if (slots && filters_apply(&filters, event))
        return FILTERS_BY_ADDRESS;
    return slots && set_filters(&filters, event, "@/proc/self/exe") ? FILTERS_BY_FILE
                                                                    : FILTERS_REFUSED;
}
