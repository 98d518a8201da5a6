#include "tests/harness/hardware/counter.h"

#include "harness/hardware/probe.h"
#include "harness/hardware/ring.h"
#include "tests/harness/hardware/model/model.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

MODEL_WRAP(long, syscall, long, ...);
MODEL_WRAP(void *, mmap, void *, size_t, int, int, int, off_t);

static int counter = -1, ring_file = -1;
static size_t largest_ring = RING_LARGEST;

/* Like the real one, it reads more arguments than there may be. */
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, ...)
{
    long words[5];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < 5; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_perf_event_open ||
        ((struct perf_event_attr *)words[0])->type != MODEL_PMU_TYPE)
        return __real_syscall(number, words[0], words[1], words[2], words[3], words[4]);

    struct perf_event_attr attributes = *(struct perf_event_attr *)words[0];
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
    attributes.sample_period = 0;
    return counter =
               (int)__real_syscall(number, &attributes, words[1], words[2], words[3], words[4]);
}

void *__wrap_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    if (fd != counter || !offset)
        return __real_mmap(address, size, access, flags, fd, offset);
    if (size <= largest_ring)
        return __real_mmap(address, size, access, flags | (ring_file < 0 ? MAP_ANONYMOUS : 0),
                           ring_file, 0);
    errno = EPERM;
    return MAP_FAILED;
}

bool counter_is_allowed(void)
{
    struct error why;
    setenv("MODEL_MLOCK_KB", "20000", 1);
    if (hardware_probe(RING_SMALLEST, &(struct hardware_limits){0}, &why) ||
        !strstr(why.text, "forbidden"))
        return true;
    printf("skipped: %s\n", why.text);
    return false;
}

uint64_t counter_read(void)
{
    uint64_t count;
    if (read(counter, &count, sizeof count) != sizeof count)
        err(EXIT_FAILURE, "the counter");
    return count;
}

void counter_set_ring(int file, size_t size)
{
    ring_file = file;
    largest_ring = size;
}
