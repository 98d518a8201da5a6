#include "libdecode/recording/vdso.h"

#include "base/whole_file.h"
#include "libdecode/perf/build_id.h"
#include "libdecode/perf/format.h"
#include "libdecode/tools.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_VDSO ((size_t)64 << 10)

static struct vdso_copy copy_of(const void *bytes, size_t size)
{
    struct vdso_copy copy = {.descriptor = memfd_create("vdso", MFD_CLOEXEC)};

    if (copy.descriptor >= 0 && write(copy.descriptor, bytes, size) == (ssize_t)size)
        snprintf(copy.path, sizeof copy.path, OWN_VDSO_FOLDER "%d", copy.descriptor);
    return copy;
}

struct vdso_copy vdso_copy_own(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!header)
        return (struct vdso_copy){.descriptor = -1};
    return copy_of(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static void make_folders_above(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

/* The file is CACHE/NAME/ID/vdso, and the entry for the id is a link to its folder. Another
 * recording may be adding the same. */
static bool add_to_cache(const char *home, const char *name, const char *id, const void *bytes,
                         size_t size)
{
    char cache[PATH_MAX], path[PATH_MAX], link[PATH_MAX];
    struct whole_file file;

    if (snprintf(cache, sizeof cache, "%s/.debug", home) >= PATH_MAX ||
        snprintf(path, sizeof path, "%s/%s/%s/vdso", cache, name, id) >= PATH_MAX ||
        !build_id_entry(cache, id, "", link))
        return false;
    if (access(link, F_OK) == 0)
        return true;
    make_folders_above(path);
    if (!whole_file_open(&file, path))
        return false;
    fwrite(bytes, 1, size, file.stream);
    if (!whole_file_commit(&file))
        return false;
    make_folders_above(link);
    snprintf(path, sizeof path, "../../%s/%s", name, id);
    return symlink(path, link) == 0 || errno == EEXIST;
}

const char *vdso_keep(ptedge_image *image, uint64_t address, uint64_t size,
                      const struct ptedge_module **module)
{
    const char *home = getenv("HOME"), *warning = NULL;
    uint8_t *bytes = malloc(LARGEST_VDSO);
    char id[BUILD_ID_TEXT_SIZE];

    size = size < LARGEST_VDSO ? size : LARGEST_VDSO;
    size = bytes ? ptedge_image_read(image, NULL, address, bytes, size) : 0;
    struct vdso_copy copy = copy_of(bytes, size);
    if (ptedge_image_module(image, copy.path, module) != PTEDGE_OK || !(*module)->build_id_size)
        warning = "the vdso cannot be read or has no build-id, so its code will be skipped";
    else if (!home)
        warning = "HOME is not set, so the vdso is not kept, and decodes only under this kernel";
    else if (!add_to_cache(home, perf_vdso_name(address),
                           build_id_text((*module)->build_id, (*module)->build_id_size, id), bytes,
                           size))
        warning = "the vdso decodes only under this kernel, as it cannot be kept in ~/.debug";
    if (copy.descriptor >= 0)
        close(copy.descriptor);
    free(bytes);
    return warning;
}
