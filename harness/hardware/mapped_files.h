/* Which file a mapping is of. A record's path can name another: one below an overlay, as some
 * kernels give in containers, one under the target's chroot, or one that has since been replaced.
 */
#ifndef HARNESS_HARDWARE_MAPPED_FILES_H
#define HARNESS_HARDWARE_MAPPED_FILES_H

#include "harness/target.h"

#include <limits.h>

/* Writes the path by which we reach the file of this inode. If there is none, it is one that cannot
 * be opened and that says why. */
void mapped_file_find(const struct target_mapping *mapping, uint64_t inode, char path[PATH_MAX]);

/* Visits a living process's executable mappings. False if they cannot be read. */
bool mapped_files_visit(pid_t pid,
                        void (*visit)(void *context, const struct target_mapping *mapping),
                        void *context);

#endif
