/* The sections of one address space, which never overlap. They lie in a search tree whose nodes
 * never change once made, so that copies of an image share them. */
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

/* NULL is the empty tree. */
struct section_tree {
    struct section_tree *sides[2]; /* lower and higher */
    struct image_section section;
    uint32_t priority; /* random, and highest at the root, which keeps the tree shallow */
    uint32_t references;
};

/* The first section that ends at or after `address`; NULL if there is none. */
static inline const struct image_section *sections_from(const struct section_tree *tree,
                                                        uint64_t address)
{
    const struct image_section *found = NULL;

    for (; tree; tree = tree->sides[tree->section.last < address])
        found = tree->section.last < address ? found : &tree->section;
    return found;
}

static inline const struct image_section *sections_after(const struct section_tree *tree,
                                                         const struct image_section *section)
{
    return section->last == UINT64_MAX ? NULL : sections_from(tree, section->last + 1);
}

/* Replaces what is from `first` to `last` by `section`, which has those ends, or by nothing if that
 * is NULL. False if out of memory, with nothing changed. */
bool sections_replace(struct section_tree **tree, uint64_t first, uint64_t last,
                      const struct image_section *section);

struct section_tree *sections_share(struct section_tree *tree);
void sections_release(struct section_tree *tree);

/* For the loaders; image.c has it. This takes a reference of its own to the blob. */
enum ptedge_status image_add_section(ptedge_image *image, const struct ptedge_space *space,
                                     struct image_section section);

#endif
