#include "cli/record_vdso.h"

#include "libdecode/perf/build_id.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_VDSO ((size_t)64 << 10)

static void make_folders_above(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

static const struct ptedge_module *module_of(ptedge_image *image, const void *bytes, size_t size)
{
    const struct ptedge_module *module = NULL;
    int copy = memfd_create("vdso", MFD_CLOEXEC);
    char path[32];

    if (copy < 0)
        return NULL;
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    if (write(copy, bytes, size) == (ssize_t)size)
        ptedge_image_module(image, path, &module);
    close(copy);
    return module;
}

/* Another recording may be doing the same. */
static bool write_whole(char *path, const void *bytes, size_t size)
{
    char temporary[PATH_MAX + 8];

    make_folders_above(path);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int descriptor = mkstemp(temporary);
    if (descriptor < 0)
        return false;
    errno = ENOSPC;
    bool written = write(descriptor, bytes, size) == (ssize_t)size &&
                   fchmod(descriptor, 0644) == 0 && rename(temporary, path) == 0;
    close(descriptor);
    if (!written)
        unlink(temporary);
    return written;
}

/* The file is CACHE/NAME/ID/vdso, and the entry for the id is a link to its folder. */
static bool add_to_cache(const char *cache, const char *name, const char *id, const void *bytes,
                         size_t size)
{
    char path[PATH_MAX], link[PATH_MAX];

    errno = ENAMETOOLONG;
    if (snprintf(path, sizeof path, "%s/%s/%s/vdso", cache, name, id) >= PATH_MAX ||
        !build_id_entry(cache, id, "", link))
        return false;
    if (access(link, F_OK) == 0)
        return true;
    if (!write_whole(path, bytes, size))
        return false;
    make_folders_above(link);
    snprintf(path, sizeof path, "../../%s/%s", name, id);
    return symlink(path, link) == 0 || errno == EEXIST;
}

const struct ptedge_module *vdso_keep(ptedge_image *image, const struct target_mapping *mapping,
                                      const char *name, const char *cache)
{
    static uint8_t bytes[LARGEST_VDSO];
    char id[BUILD_ID_TEXT_SIZE];
    size_t size = ptedge_image_read(image, NULL, mapping->address, bytes,
                                    mapping->size < sizeof bytes ? mapping->size : sizeof bytes);
    const struct ptedge_module *module = module_of(image, bytes, size);

    if (!module || !module->build_id_size)
        warnx("the vdso cannot be read or has no build-id, so its code will be skipped");
    else if (!cache)
        warnx("HOME is not set, so the vdso is not kept, and decodes only under this kernel");
    else if (!add_to_cache(cache, name, build_id_text(module->build_id, module->build_id_size, id),
                           bytes, size))
        warn("the vdso decodes only under this kernel, as it cannot be kept in %s", cache);
    return module;
}
