#include "libdecode/recording/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_SIZE ((size_t)120 << 10) /* stays in the CPU's cache, and on malloc's heap */
#define RELEASE_STEP ((size_t)16 << 20)

enum ptedge_status trace_file_say(const struct trace_file *input, enum ptedge_status status,
                                  const char *format, ...)
{
    char text[3 * PATH_MAX];
    va_list arguments;
    int cause = errno;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (input->options->message)
        input->options->message(input->options->context, text);
    errno = cause;
    return status;
}

static enum ptedge_status cannot_read(const struct trace_file *input)
{
    return trace_file_say(input, PTEDGE_ERROR_FILE, "cannot read %s: %s", input->path,
                          strerror(errno));
}

/* With --kcore, perf makes a folder. */
static enum ptedge_status enter_folder(struct trace_file *input)
{
    int inner = openat(input->descriptor, "data", O_RDONLY | O_CLOEXEC);

    if (inner < 0 && errno == ENOENT)
        return trace_file_say(input, PTEDGE_ERROR_FORMAT, "%s is a folder; name the files in it",
                              input->path);
    if (inner < 0)
        return errno == ENOTDIR ? PTEDGE_OK : cannot_read(input);
    close(input->descriptor);
    input->descriptor = inner;
    return PTEDGE_OK;
}

static ssize_t read_next(const struct trace_file *input, uint64_t offset, void *bytes, size_t size)
{
    return TEMP_FAILURE_RETRY(input->is_seekable
                                  ? pread(input->descriptor, bytes, size, (off_t)offset)
                                  : read(input->descriptor, bytes, size));
}

enum ptedge_status trace_file_open(struct trace_file *input, const char *path,
                                   const struct ptedge_recording_options *options)
{
    struct stat file;

    *input = (struct trace_file){.path = path, .options = options};
    input->descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(path, O_RDONLY | O_CLOEXEC);
    enum ptedge_status status = input->descriptor < 0 ? cannot_read(input) : enter_folder(input);
    if (status != PTEDGE_OK)
        return status;
    input->is_seekable = fstat(input->descriptor, &file) == 0 && S_ISREG(file.st_mode) &&
                         lseek(input->descriptor, 0, SEEK_CUR) == 0;
    input->size = input->is_seekable ? (uint64_t)file.st_size : 0;
    for (ssize_t size = 1; size && input->head_size < sizeof input->head;
         input->head_size += (size_t)size)
        if ((size = read_next(input, input->head_size, input->head + input->head_size,
                              sizeof input->head - input->head_size)) < 0)
            return cannot_read(input);
    return PTEDGE_OK;
}

void trace_file_close(struct trace_file *input)
{
    int cause = errno;

    if (input->descriptor >= 0)
        close(input->descriptor);
    errno = cause;
}

enum ptedge_status trace_file_read(struct trace_file *input,
                                   enum ptedge_status (*take)(void *context, const void *bytes,
                                                              size_t size),
                                   void *context)
{
    uint8_t *piece = malloc(PIECE_SIZE);
    enum ptedge_status status = piece ? PTEDGE_OK : PTEDGE_ERROR_MEMORY;
    size_t held = input->is_seekable ? 0 : input->head_size;

    if (piece)
        memcpy(piece, input->head, held);
    input->head_size -= held;
    for (uint64_t done = 0; status == PTEDGE_OK; done += held, held = 0) {
        ssize_t size = read_next(input, done, piece + held, PIECE_SIZE - held);
        if (size < 0)
            status = cannot_read(input);
        else if (held += (size_t)size)
            status = take(context, piece, held);
        else
            break;
    }
    free(piece);
    return status;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

static enum ptedge_status cannot_copy(const struct trace_file *copy)
{
    return trace_file_say(copy, PTEDGE_ERROR_FILE,
                          "%s: cannot keep a copy in %s; set TMPDIR to another folder: %s",
                          copy->path, temporary_folder(), strerror(errno));
}

enum ptedge_status trace_file_open_copy(struct trace_file *copy, const struct trace_file *original)
{
    char path[PATH_MAX];

    *copy = *original;
    copy->is_seekable = true;
    copy->size = 0;
    snprintf(path, sizeof path, "%s/ptedge-XXXXXX", temporary_folder());
    if ((copy->descriptor = mkostemp(path, O_CLOEXEC)) < 0)
        return cannot_copy(copy);
    unlink(path);
    return PTEDGE_OK;
}

enum ptedge_status trace_file_append(void *context, const void *bytes, size_t size)
{
    struct trace_file *copy = context;

    for (size_t done = 0; done < size;) {
        ssize_t written = write(copy->descriptor, (const uint8_t *)bytes + done, size - done);
        if (written < 0)
            return cannot_copy(copy);
        done += (size_t)written;
    }
    copy->size += size;
    return PTEDGE_OK;
}

enum ptedge_status trace_file_make_seekable(struct trace_file *input)
{
    struct trace_file copy;

    if (input->is_seekable)
        return PTEDGE_OK;
    enum ptedge_status status = trace_file_open_copy(&copy, input);
    if (status == PTEDGE_OK)
        status = trace_file_read(input, trace_file_append, &copy);
    trace_file_close(input);
    *input = copy;
    return status;
}

enum ptedge_status trace_file_map(struct trace_file *input, const struct file_range *range,
                                  struct mapped_bytes *contents)
{
    enum ptedge_status status = trace_file_make_seekable(input);
    bool is_partial = range && range->is_partial;
    uint64_t from = is_partial ? range->from : 0;
    uint64_t to = is_partial && range->to != UINT64_MAX ? range->to : input->size;
    size_t lead = from % (uint64_t)sysconf(_SC_PAGESIZE), size = to - from;

    *contents = (struct mapped_bytes){0};
    if (status == PTEDGE_OK && is_partial && (from >= to || to > input->size))
        return trace_file_say(input, PTEDGE_ERROR_ARGUMENT,
                              "%s: the range is empty or outside the file, which has %#" PRIx64
                              " bytes",
                              input->path, input->size);
    if (status != PTEDGE_OK || !size)
        return status;
    uint8_t *mapping =
        mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, input->descriptor, (off_t)(from - lead));
    if (mapping == MAP_FAILED)
        return cannot_read(input);
    *contents = (struct mapped_bytes){mapping + lead, size, mapping, lead + size, 0};
    return PTEDGE_OK;
}

void mapped_bytes_release(struct mapped_bytes *contents, uint64_t offset)
{
    for (; contents->released + RELEASE_STEP <= offset && offset <= contents->size;
         contents->released += RELEASE_STEP)
        madvise(contents->mapping + contents->released, RELEASE_STEP, MADV_DONTNEED);
}

void mapped_bytes_unmap(struct mapped_bytes *contents)
{
    if (contents->mapping)
        munmap(contents->mapping, contents->mapping_size);
    *contents = (struct mapped_bytes){0};
}
