/* The vdso, which is an ELF image that no file holds. */
#ifndef LIBDECODE_RECORDING_VDSO_H
#define LIBDECODE_RECORDING_VDSO_H

#include "ptedge/image.h"

/* A copy that can be opened by its path for as long as the descriptor is open. */
struct vdso_copy {
    int descriptor; /* -1 if there is none */
    char path[32];
};

/* A copy of this process's vdso. */
struct vdso_copy vdso_copy_own(void);

/* Copies the vdso from an image to perf's build-id cache, and gives its module if it has one.
 * Returns NULL, or a warning for the user. */
const char *vdso_keep(ptedge_image *image, uint64_t address, uint64_t size,
                      const struct ptedge_module **module);

#endif
