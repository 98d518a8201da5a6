/* What the examples share: each exits with a message on error. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <ptedge.h>

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static inline void check(enum ptedge_status status, const char *what)
{
    if (status != PTEDGE_OK)
        errx(EXIT_FAILURE, "%s: %s", what, ptedge_status_text(status));
}

static inline void print_message(void *context, const char *text)
{
    (void)context;
    warnx("%s", text);
}

static inline void *allocated(void *handle)
{
    if (!handle)
        errx(EXIT_FAILURE, "out of memory");
    return handle;
}

static inline const void *map_file(const char *path, size_t *size)
{
    int file = open(path, O_RDONLY);
    struct stat status;

    if (file < 0 || fstat(file, &status) != 0)
        err(EXIT_FAILURE, "%s", path);
    *size = (size_t)status.st_size;
    void *bytes = *size ? mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    if (bytes == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    close(file);
    return bytes;
}

/* An image of a file's bytes at a hexadecimal address. */
static inline ptedge_image *load_code(const char *path, const char *address)
{
    ptedge_image *image = allocated(ptedge_image_new());

    check(ptedge_image_add_raw(image, path, 0, UINT64_MAX, strtoull(address, NULL, 16), NULL, 0),
          path);
    return image;
}

#endif
