/* The sections of one address space: sorted, and never overlapping. */
#ifndef LIBDECODE_IMAGE_SECTIONS_H
#define LIBDECODE_IMAGE_SECTIONS_H

#include "libdecode/image/store.h"

struct image_section {
    uint64_t first, last;
    struct image_blob *blob;
    uint64_t blob_address; /* where the blob's first byte is, or was before it was covered */
    const struct ptedge_module *module;
    uint64_t bias;   /* an address less its offset in the module */
    uint64_t serial; /* higher is newer */
    uint64_t origin; /* the serial with which this code was first added */
    bool traced;
};

struct image_sections {
    struct ptedge_space space;
    struct image_section *items;
    size_t count, capacity;
};

/* The index of the first section that ends at or after `address`; `count` if there is none. */
static inline size_t image_sections_search(const struct image_sections *sections, uint64_t address)
{
    size_t low = 0, high = sections->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sections->items[middle].last < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Replaces what is from `first` to `last` by `section`, which has those ends, or by nothing if that
 * is NULL. False if out of memory, with nothing changed. */
bool image_sections_replace(struct image_sections *sections, uint64_t first, uint64_t last,
                            const struct image_section *section);

/* Returns whether any section came from the file. */
bool image_sections_remove_file(struct image_sections *sections, const char *path);

bool image_sections_copy(struct image_sections *copy, const struct image_sections *sections);
void image_sections_free(struct image_sections *sections);

/* For the loaders; image.c has them. Adding takes a reference of its own to the blob. */
struct image_store *image_store_of(ptedge_image *image);
enum ptedge_status image_add_section(ptedge_image *image, const struct ptedge_space *space,
                                     struct image_section section);

#endif
