#include "harness/runtime/read_ahead.h"

#include "harness/runtime/address_space.h"
#include "harness/runtime/descriptors.h"

#include <sys/stat.h>
#include <unistd.h>

#define CALLS_BEFORE_COPY 6
#define LARGEST_FILE 65536

/* Another process may be writing what the guest spins on. */
#define MOST_ANSWERS 4096

static struct {
    int descriptor;
    unsigned calls; /* in a row on that descriptor */
    bool is_copied;
    uint64_t offset, size;
    uint8_t bytes[LARGEST_FILE + 1];
} file;

void read_ahead_end(void)
{
    if (file.is_copied)
        SYSCALL(lseek, file.descriptor, file.offset, SEEK_SET);
    file.is_copied = false;
    file.calls = 0;
}

static bool can_write_file_through_memory(void)
{
    FOR_MAPPINGS (mapping, 0, UINT64_MAX)
        if (mapping->protection & PROT_WRITE && mapping->flags & MAPPING_SHARED &&
            mapping->flags & MAPPING_OF_FILE)
            return true;
    return false;
}

/* The sizes differ for the kernel's own files, which are made as they are read. */
static bool copy_file(void)
{
    struct stat status = {0};
    if (SYSCALL(fstat, file.descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0 || status.st_size > LARGEST_FILE || can_write_file_through_memory() ||
        SYSCALL(pread64, file.descriptor, file.bytes, sizeof file.bytes, 0) != status.st_size)
        return false;
    file.size = (uint64_t)status.st_size;
    file.offset = (uint64_t)SYSCALL(lseek, file.descriptor, 0, SEEK_CUR);
    return !failed((long)file.offset);
}

static bool answer(long number, const uint64_t *arguments, long *result)
{
    if (number == SYS_lseek) {
        uint64_t from[] = {[SEEK_SET] = 0, [SEEK_CUR] = file.offset, [SEEK_END] = file.size};
        if (arguments[2] >= COUNT(from) || from[arguments[2]] + arguments[1] > INT32_MAX)
            return false;
        *result = (long)(file.offset = from[arguments[2]] + arguments[1]);
        return true;
    }
    uint64_t offset = number == SYS_read ? file.offset : arguments[3];
    size_t size = offset < file.size ? MIN(arguments[2], file.size - offset) : 0;
    if (offset > INT32_MAX || arguments[2] > INT32_MAX || arguments[1] >> 47 ||
        (size && !guest_write(arguments[1], file.bytes + offset, size)))
        return false;
    file.offset += number == SYS_read ? size : 0;
    *result = (long)size;
    return true;
}

bool read_ahead_answers(const struct thread *thread, long number, const uint64_t *arguments,
                        long *result)
{
    int descriptor = (int)arguments[0];
    bool reads = number == SYS_read || number == SYS_pread64 || number == SYS_lseek;
    if (!thread->is_alone || number == SYS_brk ||
        (number == SYS_write && descriptor_is_null(thread->process, (uint32_t)descriptor)))
        return false;
    if (!reads || descriptor != file.descriptor || file.calls == MOST_ANSWERS)
        read_ahead_end();
    if (!reads)
        return false;
    file.descriptor = descriptor;
    if (++file.calls == CALLS_BEFORE_COPY)
        file.is_copied = copy_file();
    if (file.is_copied && answer(number, arguments, result))
        return true;
    if (file.is_copied)
        read_ahead_end();
    return false;
}
