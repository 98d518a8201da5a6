/* Linked with --wrap=image_store_open. */
#include "fuzz/files.h"

#include "libdecode/image/store.h"

#include <errno.h>
#include <string.h>

static struct {
    const char *path;
    struct memory_file file;
} files[4];
static size_t file_count;

__typeof__(image_store_open) __real_image_store_open, __wrap_image_store_open;

enum ptedge_status __wrap_image_store_open(struct image_store *store, const char *path,
                                           struct image_file **file)
{
    for (size_t i = 0; i < file_count; i++)
        if (strcmp(path, files[i].path) == 0)
            return __real_image_store_open(store, files[i].file.path, file);
    errno = ENOENT;
    return PTEDGE_ERROR_FILE;
}

int files_add(const char *path, const void *bytes, size_t size)
{
    REQUIRE(file_count < COUNT_OF(files));
    files[file_count].path = path;
    files[file_count].file = memory_file_new(bytes, size);
    return files[file_count++].file.descriptor;
}

void files_clear(void)
{
    while (file_count)
        memory_file_free(&files[--file_count].file);
}
