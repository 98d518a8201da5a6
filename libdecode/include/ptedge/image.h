/* The code that a trace ran in. */
#ifndef PTEDGE_IMAGE_H
#define PTEDGE_IMAGE_H

#include "status.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct ptedge_image ptedge_image;

#define PTEDGE_ANY_SPACE UINT64_MAX

/* An address space. A field set to PTEDGE_ANY_SPACE matches all; a NULL space has both so. */
struct ptedge_space {
    uint64_t cr3, vmcs;
};

/* An ELF file that code came from. It lives as long as its image, also once unmapped. */
struct ptedge_module {
    const char *path;
    uint64_t identity; /* a hash of the build-id, or else of the code */
};

/* An address, and what it means whatever the load address was. */
struct ptedge_location {
    uint64_t address;
    uint64_t
        offset; /* the address in the module's own program headers; with no module, `address` */
    const struct ptedge_module *module; /* NULL for raw images, page dumps and callback code */
};

/* Returns NULL if out of memory. */
PTEDGE_API ptedge_image *ptedge_image_new(void);
PTEDGE_API void ptedge_image_free(ptedge_image *image);

#endif
