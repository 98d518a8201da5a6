#include "fuzz/generator/memory_file.h"

#include "fuzz/generator/require.h"

#include <sys/mman.h>
#include <unistd.h>

struct memory_file memory_file_new(const void *bytes, size_t size)
{
    struct memory_file file = {.descriptor = memfd_create("input", MFD_CLOEXEC)};

    REQUIRE(file.descriptor >= 0 && pwrite(file.descriptor, bytes, size, 0) == (ssize_t)size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

void memory_file_free(struct memory_file *file)
{
    close(file->descriptor);
}
