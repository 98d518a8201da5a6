/* What the flow layer needs of an image. */
#ifndef LIBDECODE_IMAGE_IMAGE_H
#define LIBDECODE_IMAGE_IMAGE_H

#include "ptedge/image.h"

/* Code from one address up to the end of its section. */
struct image_code {
    const uint8_t *bytes; /* valid until the next call on this image */
    size_t size;          /* at least 1 */
    struct ptedge_location location;
    uint64_t section; /* the same for code that one call added, or that repeats it; 0: callback */
    const struct image_file *file; /* that the bytes are from, or NULL */
    uint64_t file_offset;
    bool traced;        /* edges count only where both ends are traced */
    bool out_of_memory; /* why none was found; the only field that is set then */
};

static inline bool same_location(const struct ptedge_location *a, const struct ptedge_location *b)
{
    return a->address == b->address && a->offset == b->offset && a->module == b->module;
}

/* False if no code is loaded at `address`. Threads may share an image that none of them changes,
 * if it has no callback and no cache limit. */
bool image_find(ptedge_image *image, struct ptedge_space space, uint64_t address,
                struct image_code *code);

/* Gives an image the code of one of its copies, as a change. False if out of memory. */
bool image_assign(ptedge_image *image, const ptedge_image *other);

/* Tells an image, as it is now, from all others. */
struct image_stamp {
    struct image_store *store;
    uint64_t number; /* among the images of that store */
    /* Changes whenever an address that had code gets other code, loses it, or changes `traced`.
     * Code added where there was none, or added again just as it was, does not change it, unless
     * that joins two sections. */
    uint64_t version;
    uint64_t additions;
};

const struct image_stamp *image_stamp(const ptedge_image *image);

static inline uint64_t image_version(const ptedge_image *image)
{
    return image_stamp(image)->version;
}

/* False if CR3 and VMCS do not matter: every section is in every address space, and there is no
 * callback to tell them to. */
bool image_has_spaces(const ptedge_image *image);

#endif
