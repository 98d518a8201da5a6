/* Acts that look at memory from start-up and then spoil it, so that a snapshot has to put it back.
 */
#include "acts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EARLY_PAGES 8
#define LARGE (1 << 20)
#define HAS_FSGSBASE 2

static char *volatile large, *volatile pages, *volatile sealed, *volatile reserved,
                                                                    *volatile shared;
static int early_pipe[2];
static _Alignas(PAGE) char untouched[4 * PAGE];

static __attribute__((constructor)) void allocate_early(void)
{
    shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared[0] = 3;
    if (pipe2(early_pipe, O_NONBLOCK) != 0)
        abort();
    large = memset(malloc(LARGE), 1, LARGE);
    pages = memset(map_pages(EARLY_PAGES, PROT_READ | PROT_WRITE), 2, EARLY_PAGES * PAGE);
    sealed = memset(map_pages(1, PROT_READ | PROT_WRITE), 3, PAGE);
    mprotect(sealed, PAGE, PROT_READ);
    reserved = map_pages(EARLY_PAGES, PROT_NONE);
}

static int is_writable(char *byte)
{
    int zeroes = open("/dev/zero", O_RDONLY);
    ssize_t size = read(zeroes, byte, 1);
    close(zeroes);
    return size == 1;
}

static void look(void)
{
    long sum = large[0] + large[LARGE - 1] + sealed[0] + untouched[2 * PAGE];
    for (int page = 0; page < EARLY_PAGES; page++)
        sum = 3 * sum + pages[page * PAGE + 1];
    SHOW(sum);
    SHOW(is_writable(pages + PAGE));
    SHOW(is_writable(sealed));
    SHOW(is_writable(reserved + PAGE));
}

static void free_large(void)
{
    look();
    free(large);
    large = memset(malloc(LARGE), 7, LARGE);
}

static void grow_large(void)
{
    look();
    large = memset(realloc(large, 8 * LARGE), 7, 2 * LARGE);
}

static void protect(void)
{
    look();
    pages[PAGE + 1] = 7;
    mprotect(pages + PAGE, 2 * PAGE, PROT_NONE);
}

static void unprotect(void)
{
    look();
    mprotect(sealed, PAGE, PROT_READ | PROT_WRITE);
    sealed[0] = 7;
    mprotect(sealed, PAGE, PROT_READ);
    mprotect(reserved + PAGE, PAGE, PROT_READ | PROT_WRITE);
    SHOW(reserved[PAGE + 1]++);
}

static void unmap(void)
{
    look();
    munmap(pages + PAGE, 3 * PAGE);
    munmap(sealed, PAGE);
}

static void map_over(void)
{
    look();
    SHOW(mmap(pages + PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, open(arguments[0], O_RDONLY),
              0) == pages + PAGE);
    madvise(pages + 4 * PAGE, PAGE, MADV_DONTNEED);
    madvise(sealed, PAGE, MADV_DONTNEED);
}

static void kernel_writes(void)
{
    look();
    SHOW(read(open(arguments[0], O_RDONLY), untouched + 2 * PAGE, 4));
}

static __attribute__((noinline)) void deep_stack(void)
{
    volatile char room[LARGE];
    for (size_t i = 0; i < sizeof room; i += PAGE)
        room[i] = 7;
}

static void write_shared(void)
{
    SHOW(shared[0]++);
}

static void fill_pipe(void)
{
    char byte;
    SHOW(read(early_pipe[0], &byte, 1));
    SHOW(write(early_pipe[1], "left", 4));
}

static void time_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    SHOW(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec > 0);
    if (fork() == 0)
        _exit(EXIT_SUCCESS);
    wait(NULL);
}

/* As an allocator does that wants an aligned piece. */
static void map_where_freed(void)
{
    char *place = map_pages(2, PROT_READ | PROT_WRITE);
    place[0] = 1;
    munmap(place, 2 * (size_t)PAGE);
    char *again = mmap(place, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(again == place);
    SHOW(again[0]++);
}

static void lose_fs_base(void)
{
    if (getauxval(AT_HWCAP2) & HAS_FSGSBASE)
        __asm__ volatile("wrfsbase %1; syscall" : : "a"(SYS_exit_group), "D"(0L));
}

/* No snapshot can undo this one. */
static void confine(void)
{
    SHOW(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

const struct act memory_acts[] = {
    {"free-large", free_large},
    {"grow-large", grow_large},
    {"protect", protect},
    {"unprotect", unprotect},
    {"unmap", unmap},
    {"map-over", map_over},
    {"fill-pipe", fill_pipe},
    {"time-children", time_children},
    {"kernel-writes", kernel_writes},
    {"deep-stack", deep_stack},
    {"write-shared", write_shared},
    {"map-where-freed", map_where_freed},
    {"lose-fs-base", lose_fs_base},
    {"confine", confine},
    {0},
};
