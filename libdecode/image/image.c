/* Which code is at an address. Each address space that code was added to has a layer of sections;
 * a lookup takes the newest among the layers that match. */
#include "libdecode/image/image.h"

#include "libdecode/image/sections.h"

#include <stdlib.h>
#include <string.h>

#define CALLBACK_BYTES 256

struct traced_range {
    uint64_t first, last;
};

struct layer {
    struct ptedge_space space;
    struct section_tree *sections;
};

struct ptedge_image {
    struct layer *layers;
    size_t layer_count;
    struct traced_range *traced_ranges;
    size_t traced_range_count;
    struct image_stamp stamp;
    ptedge_read_code *callback;
    void *callback_context;
    bool callback_answered;
    bool out_of_memory; /* in a change that could not say so; no code is found after that */
    uint8_t callback_bytes[CALLBACK_BYTES];
};

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static struct ptedge_space space_or_any(const struct ptedge_space *space)
{
    return space ? *space : (struct ptedge_space){PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE};
}

static bool spaces_meet(struct ptedge_space a, struct ptedge_space b)
{
    return (a.cr3 == PTEDGE_ANY_SPACE || b.cr3 == PTEDGE_ANY_SPACE || a.cr3 == b.cr3) &&
           (a.vmcs == PTEDGE_ANY_SPACE || b.vmcs == PTEDGE_ANY_SPACE || a.vmcs == b.vmcs);
}

static bool space_covers(struct ptedge_space outer, struct ptedge_space inner)
{
    return (outer.cr3 == PTEDGE_ANY_SPACE || outer.cr3 == inner.cr3) &&
           (outer.vmcs == PTEDGE_ANY_SPACE || outer.vmcs == inner.vmcs);
}

ptedge_image *ptedge_image_new(void)
{
    ptedge_image *image = calloc(1, sizeof *image);
    if (image && !(image->stamp.store = image_store_new())) {
        free(image);
        return NULL;
    }
    return image;
}

void ptedge_image_free(ptedge_image *image)
{
    if (!image)
        return;
    for (size_t i = 0; i < image->layer_count; i++)
        sections_release(image->layers[i].sections);
    free(image->layers);
    free(image->traced_ranges);
    image_store_remove_image(image->stamp.store);
    free(image);
}

ptedge_image *ptedge_image_copy(const ptedge_image *image)
{
    ptedge_image *copy = image ? malloc(sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    *copy = *image;
    copy->stamp.number = image_store_add_image(image->stamp.store);
    copy->layer_count = 0;
    copy->layers = calloc(image->layer_count + 1, sizeof *copy->layers);
    copy->traced_ranges = calloc(image->traced_range_count + 1, sizeof *copy->traced_ranges);
    bool whole = copy->layers && copy->traced_ranges;
    for (size_t i = 0; whole && i < image->traced_range_count; i++)
        copy->traced_ranges[i] = image->traced_ranges[i];
    for (size_t i = 0; whole && i < image->layer_count; i++)
        copy->layers[copy->layer_count++] =
            (struct layer){image->layers[i].space, sections_share(image->layers[i].sections)};
    if (whole)
        return copy;
    ptedge_image_free(copy);
    return NULL;
}

bool image_assign(ptedge_image *image, const ptedge_image *other)
{
    ptedge_image *copy = ptedge_image_copy(other), before = *image;
    if (!copy)
        return false;
    *image = *copy;
    image->stamp.version = before.stamp.version + 1;
    *copy = before;
    ptedge_image_free(copy);
    return true;
}

/* Whether two sections agree where they overlap. */
static bool same_code(const struct image_section *a, const struct image_section *b)
{
    if (a->traced != b->traced || a->module != b->module || a->bias != b->bias ||
        a->blob->file != b->blob->file)
        return false;
    if (a->blob->file)
        return a->blob_address - a->blob->file_offset == b->blob_address - b->blob->file_offset;
    uint64_t first = a->first > b->first ? a->first : b->first;
    return memcmp(a->blob->bytes + (first - a->blob_address),
                  b->blob->bytes + (first - b->blob_address),
                  lesser(a->last, b->last) - first + 1) == 0;
}

/* Sets `origin` to that of the code which the section only repeats, if there is any. */
static bool changes_code(const ptedge_image *image, struct ptedge_space space,
                         const struct image_section *section, uint64_t *origin)
{
    for (size_t l = 0; l < image->layer_count; l++) {
        const struct layer *layer = &image->layers[l];
        if (!spaces_meet(layer->space, space))
            continue;
        for (const struct image_section *known = sections_from(layer->sections, section->first);
             known && known->first <= section->last;
             known = sections_after(layer->sections, known)) {
            if (!same_code(known, section) || (*origin && *origin != known->origin))
                return true;
            *origin = known->origin;
        }
    }
    return image->callback_answered;
}

static struct layer *layer_for(ptedge_image *image, struct ptedge_space space)
{
    for (size_t i = 0; i < image->layer_count; i++)
        if (image->layers[i].space.cr3 == space.cr3 && image->layers[i].space.vmcs == space.vmcs)
            return &image->layers[i];
    struct layer *layers = reallocarray(image->layers, image->layer_count + 1, sizeof *layers);
    if (!layers)
        return NULL;
    image->layers = layers;
    layers[image->layer_count] = (struct layer){.space = space};
    return &layers[image->layer_count++];
}

enum ptedge_status image_add_section(ptedge_image *image, const struct ptedge_space *space,
                                     struct image_section section)
{
    if (!image)
        return PTEDGE_ERROR_ARGUMENT;
    struct layer *layer = layer_for(image, space_or_any(space));
    if (!layer)
        return PTEDGE_ERROR_MEMORY;
    uint64_t origin = 0;
    bool changes = changes_code(image, layer->space, &section, &origin);
    image->stamp.version += changes;
    section.serial = ++image->stamp.additions;
    section.origin = origin && !changes ? origin : section.serial;
    return sections_replace(&layer->sections, section.first, section.last, &section)
               ? PTEDGE_OK
               : PTEDGE_ERROR_MEMORY;
}

enum ptedge_status ptedge_image_remove(ptedge_image *image, uint64_t first, uint64_t last,
                                       const struct ptedge_space *space)
{
    if (!image || first > last)
        return PTEDGE_ERROR_ARGUMENT;
    for (size_t l = 0; l < image->layer_count; l++) {
        struct layer *layer = &image->layers[l];
        const struct image_section *section = sections_from(layer->sections, first);
        if (!space_covers(space_or_any(space), layer->space) || !section || section->first > last)
            continue;
        if (!sections_replace(&layer->sections, first, last, NULL))
            return PTEDGE_ERROR_MEMORY;
        image->stamp.version++;
    }
    return PTEDGE_OK;
}

bool ptedge_image_remove_file(ptedge_image *image, const char *path,
                              const struct ptedge_space *space)
{
    bool removed = false;
    for (size_t l = 0; l < image->layer_count; l++) {
        struct layer *layer = &image->layers[l];
        if (!space_covers(space_or_any(space), layer->space))
            continue;
        struct section_tree *old = sections_share(layer->sections);
        for (const struct image_section *section = sections_from(old, 0); section;
             section = sections_after(old, section))
            if (section->blob->file && image_file_is_at(section->blob->file, path)) {
                removed = true;
                image->out_of_memory |=
                    !sections_replace(&layer->sections, section->first, section->last, NULL);
            }
        sections_release(old);
    }
    image->stamp.version += removed;
    return removed;
}

enum ptedge_status ptedge_image_trace_range(ptedge_image *image, uint64_t first, uint64_t last)
{
    if (!image || first > last)
        return PTEDGE_ERROR_ARGUMENT;
    struct traced_range *ranges =
        reallocarray(image->traced_ranges, image->traced_range_count + 1, sizeof *ranges);
    if (!ranges)
        return PTEDGE_ERROR_MEMORY;
    ranges[image->traced_range_count++] = (struct traced_range){first, last};
    image->traced_ranges = ranges;
    image->stamp.version++;
    return PTEDGE_OK;
}

void ptedge_image_set_callback(ptedge_image *image, ptedge_read_code *read, void *context)
{
    image->callback = read;
    image->callback_context = context;
    image->stamp.version += image->callback_answered;
    image->callback_answered = false;
}

void ptedge_image_set_cache_limit(ptedge_image *image, size_t size)
{
    image_store_set_limit(image->stamp.store, size);
}

static const struct image_section *newest_section(const ptedge_image *image,
                                                  struct ptedge_space space, uint64_t address)
{
    const struct image_section *newest = NULL;
    for (size_t l = 0; l < image->layer_count; l++) {
        const struct layer *layer = &image->layers[l];
        if (!spaces_meet(layer->space, space))
            continue;
        const struct image_section *section = sections_from(layer->sections, address);
        if (section && section->first <= address && (!newest || section->serial > newest->serial))
            newest = section;
    }
    return newest;
}

/* Of the sections that end at or after `address`, the one that starts first. */
static const struct image_section *lowest_section(const ptedge_image *image,
                                                  struct ptedge_space space, uint64_t address)
{
    const struct image_section *lowest = NULL;
    for (size_t l = 0; l < image->layer_count; l++) {
        const struct image_section *section = sections_from(image->layers[l].sections, address);
        if (section && spaces_meet(image->layers[l].space, space) &&
            (!lowest || section->first < lowest->first))
            lowest = section;
    }
    return lowest;
}

/* Lowers `last` to just before the next section that is newer than `serial`. */
static uint64_t last_uncovered(const ptedge_image *image, struct ptedge_space space,
                               uint64_t address, uint64_t last, uint64_t serial)
{
    for (size_t l = 0; l < image->layer_count; l++) {
        const struct layer *layer = &image->layers[l];
        if (!spaces_meet(layer->space, space))
            continue;
        for (const struct image_section *section = sections_from(layer->sections, address);
             section && section->first <= last; section = sections_after(layer->sections, section))
            if (section->serial > serial)
                last = section->first - 1;
    }
    return last;
}

/* Cuts the code short where it enters or leaves a traced range. */
static void apply_traced_ranges(const ptedge_image *image, struct image_code *code)
{
    uint64_t address = code->location.address, last = address + (code->size - 1);
    for (size_t i = 0; i < image->traced_range_count; i++) {
        struct traced_range range = image->traced_ranges[i];
        if (range.first <= address && address <= range.last) {
            code->size = lesser(code->size - 1, range.last - address) + 1;
            return;
        }
        if (range.first > address)
            last = lesser(last, range.first - 1);
    }
    code->size = last - address + 1;
    code->traced = false;
}

static bool ask_callback(ptedge_image *image, struct ptedge_space space, uint64_t address,
                         struct image_code *code)
{
    if (!image->callback)
        return false;
    /* A request never crosses a page, as the next one may not exist. */
    uint64_t last = address + lesser(CALLBACK_BYTES - 1, ~address & 0xfff);
    size_t wanted = last_uncovered(image, space, address, last, 0) - address + 1;
    size_t size =
        image->callback(image->callback_context, &space, address, image->callback_bytes, wanted);
    if (!size)
        return false;
    image->callback_answered = true;
    *code = (struct image_code){.bytes = image->callback_bytes,
                                .size = lesser(size, wanted),
                                .location = {address, address, NULL},
                                .traced = true};
    return true;
}

bool image_find(ptedge_image *image, struct ptedge_space space, uint64_t address,
                struct image_code *code)
{
    const struct image_section *section = newest_section(image, space, address);
    if ((code->out_of_memory = image->out_of_memory))
        return false;
    const uint8_t *bytes =
        section ? image_blob_bytes(image->stamp.store, section->blob, &code->out_of_memory) : NULL;
    if (bytes) {
        uint64_t last = section->last;
        if (image->layer_count > 1)
            last = last_uncovered(image, space, address, last, section->serial);
        *code = (struct image_code){.bytes = bytes + (address - section->blob_address),
                                    .size = last - address + 1,
                                    .location = {address, address - section->bias, section->module},
                                    .section = section->origin,
                                    .file = section->blob->file,
                                    .file_offset = section->blob->file_offset +
                                                   (address - section->blob_address),
                                    .traced = section->traced};
    } else if (section || !ask_callback(image, space, address, code)) {
        return false;
    }
    if (image->traced_range_count && code->traced)
        apply_traced_ranges(image, code);
    return true;
}

bool ptedge_image_next_code(ptedge_image *image, const struct ptedge_space *space, uint64_t address,
                            struct ptedge_code *next)
{
    struct ptedge_space wanted = space_or_any(space);
    struct image_code code;

    for (const struct image_section *section; (section = lowest_section(image, wanted, address));) {
        address = section->first > address ? section->first : address;
        if (image_find(image, wanted, address, &code)) {
            *next = (struct ptedge_code){code.location, code.size, code.traced};
            return true;
        }
        /* Its file can no longer be read. */
        section = newest_section(image, wanted, address);
        address = last_uncovered(image, wanted, address, section->last, section->serial) + 1;
        if (!address)
            break;
    }
    return false;
}

struct ptedge_location image_locate(ptedge_image *image, uint64_t address)
{
    struct image_code code;
    return image_find(image, space_or_any(NULL), address, &code)
               ? code.location
               : (struct ptedge_location){address, address, NULL};
}

size_t ptedge_image_read(ptedge_image *image, const struct ptedge_space *space, uint64_t address,
                         void *buffer, size_t size)
{
    size_t done = 0;
    struct image_code code;
    while (done < size && address + done >= address &&
           image_find(image, space_or_any(space), address + done, &code)) {
        size_t piece = lesser(code.size, size - done);
        memcpy((uint8_t *)buffer + done, code.bytes, piece);
        done += piece;
    }
    return done;
}

const struct image_stamp *image_stamp(const ptedge_image *image)
{
    return &image->stamp;
}

bool image_has_spaces(const ptedge_image *image)
{
    for (size_t i = 0; i < image->layer_count; i++)
        if (image->layers[i].sections && !space_covers(image->layers[i].space, space_or_any(NULL)))
            return true;
    return image->callback != NULL;
}
