/* Tells which cached blocks a change of code may have touched, at a cost that does not grow with
 * their number.
 *
 * A region is a stretch of a file that blocks were read from. While the image has all of it as it
 * was, those blocks are right. Otherwise they are suspect, and each is read again before its next
 * use. All other blocks share one more region, which any replaced code makes suspect. */
#ifndef LIBDECODE_FLOW_REGIONS_H
#define LIBDECODE_FLOW_REGIONS_H

#include "libdecode/image/image.h"

#define SHARED_REGION 31

struct file_region {
    struct image_code code; /* without its bytes */
    struct ptedge_space space;
};

/* All zero is empty. */
struct regions {
    struct file_region items[SHARED_REGION];
    unsigned count;
    uint32_t suspects; /* a bit for each region */
    uint64_t epoch;    /* counts the changes after which what was found right may be wrong */
};

/* The region for `size` bytes of code at the start of `code`. */
unsigned regions_add(struct regions *regions, ptedge_image *image, struct ptedge_space space,
                     const struct image_code *code, size_t size);

/* Takes note that the code is now that of `image`, and was that of the one with the stamp `old`. */
void regions_update(struct regions *regions, ptedge_image *image, const struct image_stamp *old);

#endif
