#include "harness/agent/agent.h"
#include "harness/common/maps.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool add_if_writable(void *ranges, const struct maps_entry *entry)
{
    return !entry->writable || entry->shared || ranges_add(ranges, entry->start, entry->end);
}

static bool is_anonymous(const struct maps_entry *entry)
{
    return !entry->shared && !entry->path[0];
}

static bool add_to_request(void *context, const struct maps_entry *entry)
{
    struct save_request *request = context;
    return add_if_writable(&request->writable, entry) &&
           (!is_anonymous(entry) || add_if_writable(&request->anonymous, entry));
}

bool mappings_list_writable(struct save_request *request)
{
    return maps_visit(add_to_request, request);
}

/* The stack may have grown, and stays so. */
static bool add_unless_stack(void *ranges, const struct maps_entry *entry)
{
    return strcmp(entry->path, "[stack]") == 0 || ranges_add(ranges, entry->start, entry->end);
}

/* Reading the list of mappings would take longer than many runs do. The sizes of all memory and of
 * the writable part, the first and sixth fields of statm, say when it is needed. */
static void read_sizes(const struct mappings *mappings, uint64_t sizes[2])
{
    char text[160] = "", *cursor = text;
    if (pread(mappings->statm, text, sizeof text - 1, 0) < 0)
        text[0] = '\0';
    sizes[0] = maps_number(cursor, &cursor, 10);
    for (int field = 2; field <= 6; field++)
        sizes[1] = maps_number(cursor, &cursor, 10);
}

bool mappings_save(struct mappings *mappings)
{
    read_sizes(mappings, mappings->sizes);
    return mappings->sizes[0] && maps_visit(add_unless_stack, &mappings->saved) &&
           maps_visit(add_if_writable, &mappings->writable);
}

void mappings_unmap(const struct ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        munmap((void *)(uintptr_t)ranges->items[i].start,
               (size_t)(ranges->items[i].end - ranges->items[i].start));
}

bool mappings_refill(const struct ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (mmap((void *)(uintptr_t)ranges->items[i].start,
                 (size_t)(ranges->items[i].end - ranges->items[i].start), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
            return false;
    return true;
}

/* False unless `set` had all of `part`. */
static bool take_away(struct ranges *set, const struct ranges *part)
{
    for (size_t i = 0; i < part->count; i++) {
        struct range range = part->items[i];
        if (!ranges_cover(set, range.start, range.end) ||
            !ranges_remove(set, range.start, range.end))
            return false;
    }
    return true;
}

static bool add_to_present(void *context, const struct maps_entry *entry)
{
    struct mappings *mappings = context;
    return add_unless_stack(&mappings->present, entry) &&
           add_if_writable(&mappings->present_writable, entry);
}

/* Leaves in `present` what is new. */
static bool compare(struct mappings *mappings)
{
    mappings->present.count = mappings->present_writable.count = 0;
    return maps_visit(add_to_present, mappings) &&
           take_away(&mappings->present, &mappings->saved) &&
           take_away(&mappings->present_writable, &mappings->writable);
}

static bool remove_if_anonymous(void *ranges, const struct maps_entry *entry)
{
    return !is_anonymous(entry) || ranges_remove(ranges, entry->start, entry->end);
}

static bool refill_freed(struct ranges *freed, const struct ranges *anonymous)
{
    ranges_copy(freed, anonymous);
    return maps_visit(remove_if_anonymous, freed) && mappings_refill(freed);
}

bool mappings_restore(struct mappings *mappings, const struct ranges *anonymous)
{
    uint64_t sizes[2];
    read_sizes(mappings, sizes);
    if (memcmp(sizes, mappings->sizes, sizeof sizes) == 0)
        return true;
    if (!compare(mappings) && !(refill_freed(&mappings->present, anonymous) && compare(mappings)))
        return false;
    mappings_unmap(&mappings->present);
    read_sizes(mappings, mappings->sizes);
    return true;
}
