/* The vdso is no file, so a recording leaves a copy in perf's build-id cache. */
#ifndef CLI_RECORD_VDSO_H
#define CLI_RECORD_VDSO_H

#include "harness/target.h"

/* Copies the vdso from an image to `cache`, which may be NULL, under perf's `name` for it. Warns if
 * it cannot. Returns its module, or NULL if it has none. */
const struct ptedge_module *vdso_keep(ptedge_image *image, const struct target_mapping *mapping,
                                      const char *name, const char *cache);

#endif
