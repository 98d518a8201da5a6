#include "libdecode/flow/regions.h"

/* Whether both are from one mapping of a file. */
static bool same_mapping(const struct image_code *a, const struct image_code *b)
{
    uint64_t distance = a->location.address - b->location.address;

    return a->file == b->file && a->file_offset - b->file_offset == distance &&
           a->location.module == b->location.module &&
           a->location.offset - b->location.offset == distance && a->traced == b->traced;
}

static bool is_in_image(const struct file_region *region, ptedge_image *image)
{
    struct image_code code;

    return image_find(image, region->space, region->code.location.address, &code) &&
           same_mapping(&code, &region->code) && code.size >= region->code.size;
}

/* Makes a region reach over more code, if one section holds both. */
static bool extend(struct file_region *region, ptedge_image *image, const struct image_code *code,
                   size_t size)
{
    uint64_t first = region->code.location.address, address = code->location.address;
    uint64_t last = first + (region->code.size - 1);
    struct file_region wider = {address < first ? *code : region->code, region->space};

    if (address >= first && address + (size - 1) <= last)
        return true;
    last = address + (size - 1) > last ? address + (size - 1) : last;
    wider.code.size = last - wider.code.location.address + 1;
    if (!is_in_image(&wider, image))
        return false;
    *region = wider;
    return true;
}

unsigned regions_add(struct regions *regions, ptedge_image *image, struct ptedge_space space,
                     const struct image_code *code, size_t size)
{
    if (!code->file || size > code->size)
        return SHARED_REGION;
    for (unsigned i = 0; i < regions->count; i++) {
        struct file_region *region = &regions->items[i];
        if (same_mapping(&region->code, code) && region->space.cr3 == space.cr3 &&
            region->space.vmcs == space.vmcs && extend(region, image, code, size))
            return i;
    }
    if (regions->count == SHARED_REGION)
        return SHARED_REGION;
    regions->items[regions->count] = (struct file_region){*code, space};
    regions->items[regions->count].code.size = size;
    return regions->count++;
}

void regions_update(struct regions *regions, ptedge_image *image, const struct image_stamp *old)
{
    const struct image_stamp *new = image_stamp(image);
    bool only_added =
        new->store == old->store &&new->number == old->number &&new->version == old->version;

    regions->epoch += !only_added;
    if (!regions->epoch || (only_added && new->additions == old->additions))
        return;
    uint32_t suspects = UINT32_C(1) << SHARED_REGION;
    for (unsigned i = 0; i < regions->count; i++)
        if ((!only_added || regions->suspects >> i & 1) && !is_in_image(&regions->items[i], image))
            suspects |= UINT32_C(1) << i;
    regions->suspects = suspects;
}
