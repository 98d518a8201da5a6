/* Gets an input to where the target reads it. */
#include "harness/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHARED_SIZE (sizeof(uint64_t) + TARGET_MAX_INPUT)

static bool takes_file(char **argv)
{
    for (size_t i = 1; argv[i]; i++)
        if (strstr(argv[i], "@@"))
            return true;
    return false;
}

static bool write_all(int fd, const struct target_input *input)
{
    for (size_t done = 0; done < input->size;) {
        ssize_t written =
            pwrite(fd, (const uint8_t *)input->data + done, input->size - done, (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return ftruncate(fd, (off_t)input->size) == 0;
}

/* The file is kept if it can be, as the target may have opened it before its entry. */
static bool write_file(const char *path, const struct target_input *input, struct error *error)
{
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags, 0600);
    if (fd < 0 && remove(path) == 0)
        fd = open(path, flags, 0600);
    bool written = fd >= 0 && write_all(fd, input);
    if (!written)
        error_set(error, "cannot write the input to %s: %s; TMPDIR sets the folder", path,
                  strerror(errno));
    if (fd >= 0)
        close(fd);
    return written;
}

static bool make_file(struct input *input, const char *extension, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/ptedge-XXXXXX", parent && parent[0] ? parent : "/tmp");
    if (!mkdtemp(pattern) || !realpath(pattern, input->folder) ||
        snprintf(input->path, sizeof input->path, "%s/input%s%s", input->folder,
                 *extension ? "." : "", extension) >= PATH_MAX)
        return error_set(error, "cannot make %s: %s; TMPDIR sets the folder", pattern,
                         strerror(errno));
    return write_file(input->path, &(struct target_input){0}, error);
}

bool input_open(struct target *target, struct error *error)
{
    if (!target->options.pass_input || target->options.library)
        return true;
    const char *extension = target->options.input_extension;
    if (takes_file(target->options.argv))
        return make_file(&target->input, extension ? extension : "", error);
    target->input.fd = memfd_create("input", MFD_CLOEXEC);
    return target->input.fd >= 0 ||
           error_set(error, "cannot make a file for the input: %s", strerror(errno));
}

bool input_share(struct target *target, struct error *error)
{
    int fd = keeper_fd(&target->keeper, CHANNEL_INPUT);
    void *shared = MAP_FAILED;
    if (ftruncate(fd, SHARED_SIZE) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        shared = mmap(NULL, SHARED_SIZE, PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return error_set(error, "cannot share memory for the input: %s; raise any memory limit",
                         strerror(errno));
    target->input.shared = shared;
    return true;
}

bool input_put(struct target *target, const struct target_input *input, struct error *error)
{
    static const struct target_input empty = {"", 0};
    struct input *place = &target->input;
    if (!target->options.pass_input) {
        lseek(STDIN_FILENO, 0, SEEK_SET);
        return true;
    }
    if (!input || input->size == 0)
        input = &empty;
    if (input->size > TARGET_MAX_INPUT)
        return error_set(error, "the input has %zu bytes; the limit is %zu MiB", input->size,
                         TARGET_MAX_INPUT >> 20);
    if (place->path[0])
        return write_file(place->path, input, error);
    if (place->shared) {
        place->shared[0] = input->size;
        memcpy(place->shared + 1, input->data, input->size);
        return true;
    }
    return (write_all(place->fd, input) && lseek(place->fd, 0, SEEK_SET) == 0) ||
           error_set(error, "cannot store the input: %s", strerror(errno));
}

void input_close(struct input *input)
{
    if (input->shared)
        munmap(input->shared, SHARED_SIZE);
    if (input->fd >= 0)
        close(input->fd);
    if (input->folder[0]) { /* still there if the keeper never started */
        unlink(input->path);
        rmdir(input->folder);
    }
}
