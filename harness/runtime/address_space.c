#include "harness/runtime/address_space.h"

#include "harness/runtime/links.h"

/* The kernel allows 65,530 by default, but it joins more of them than we do. */
#define MOST_MAPPINGS (1u << 20)

struct mapping_list address_space;

void address_space_open(void)
{
    address_space.mappings = reserve(MOST_MAPPINGS * sizeof(struct mapping));
}

struct mapping *mapping_from(uint64_t address)
{
    size_t low = 0, high = address_space.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address_space.mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return address_space.mappings + low;
}

struct mapping *mapping_at(uint64_t address)
{
    struct mapping *mapping = mapping_from(address);
    return mapping < mappings_end() && mapping->start <= address ? mapping : NULL;
}

/* Moves the mappings from `first` on to `to`. */
static void shift(struct mapping *first, struct mapping *to)
{
    if (address_space.count + 1 >= MOST_MAPPINGS)
        fatal("ptedge's runtime cannot follow over a million mappings", NULL);
    memmove(to, first, (size_t)(mappings_end() - first) * sizeof *first);
    address_space.count += (size_t)(to - first);
    address_space.changed = true;
}

static void split(uint64_t address)
{
    struct mapping *mapping = mapping_at(address);
    if (!mapping || mapping->start == address)
        return;
    shift(mapping, mapping + 1);
    mapping[0].end = mapping[1].start = address;
}

void mappings_isolate(uint64_t start, uint64_t end)
{
    FOR_MAPPINGS (mapping, start, end) {
        if (!(mapping->protection & PROT_EXEC))
            continue;
        /* The translations of a file's mapping are linked to each other for good. */
        if (mapping_is_generated(mapping))
            links_revoke(MAX(start, mapping->start), MIN(end, mapping->end));
        else
            links_revoke(mapping->start, mapping->end);
    }
    split(start);
    split(end);
    address_space.changed = true;
}

static bool can_join(const struct mapping *low, const struct mapping *high)
{
    return low->end == high->start && low->origin == high->origin && low->module == high->module &&
           low->protection == high->protection && low->flags == high->flags &&
           (mapping_is_generated(low) || !(low->protection & PROT_EXEC));
}

void mappings_join(uint64_t start, uint64_t end)
{
    struct mapping *mapping = mapping_from(start ? start - 1 : 0);
    while (mapping + 1 < mappings_end() && mapping->end <= end) {
        if (can_join(mapping, mapping + 1)) {
            mapping->end = mapping[1].end;
            shift(mapping + 2, mapping + 1);
        } else {
            mapping++;
        }
    }
}

void mappings_remove(uint64_t start, uint64_t end)
{
    mappings_isolate(start, end);
    struct mapping *first = mapping_from(start), *after = mapping_from(end);
    if (after != first)
        shift(after, first);
}

void mappings_add(struct mapping mapping)
{
    mappings_remove(mapping.start, mapping.end);
    struct mapping *place = mapping_from(mapping.start);
    shift(place, place + 1);
    *place = mapping;
    mappings_join(mapping.start, mapping.end);
}
