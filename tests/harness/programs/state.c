/* Scenes that branch on some state of the process, and then leave it changed. */
#include "scenes.h"

#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <xmmintrin.h>

#define PAGE 4096
#define EARLY_SIZE 100000

static unsigned char *volatile early_heap;
static _Alignas(PAGE) volatile unsigned char early_pages[8 * PAGE];

static __attribute__((constructor)) void fill_early(void)
{
    early_pages[0] = 5;
    early_heap = malloc(EARLY_SIZE);
    memset(early_heap, 6, EARLY_SIZE);
}

static void observe(unsigned long state)
{
    printf("observed %lu\n", state);
    wander((unsigned)state, 12);
}

static void globals(int number)
{
    static volatile unsigned initialised = 7;
    static _Thread_local volatile unsigned local;
    static volatile unsigned char large[16 << 20];
    size_t place = (size_t)number % 4 * sizeof large / 4 + sizeof large / 8;
    observe(initialised++ + local++ + large[place]++);
}

static void heap(int kib)
{
    static char *volatile leaked;
    observe(mallinfo2().uordblks);
    leaked = calloc((size_t)kib + 1, 1024);
    observe((unsigned char)leaked[kib * 1024]);
    memset(leaked, 1, ((size_t)kib + 1) * 1024);
}

static void program_break(int size)
{
    volatile char *room = sbrk(size + 1);
    observe((unsigned char)(room[0]++ + room[size]++));
}

/* Heap that held data at the entry goes back to the kernel, and comes back as zeroes. */
static void trim(int unused)
{
    (void)unused;
    observe(early_heap ? early_heap[EARLY_SIZE - 1] : 0);
    free(early_heap);
    early_heap = NULL;
    malloc_trim(0);
}

static void discard(int unused)
{
    (void)unused;
    observe(early_pages[0]);
    madvise((void *)early_pages, sizeof early_pages, MADV_DONTNEED);
    observe(early_pages[0]);
}

static void mapping(int pages)
{
    size_t size = ((size_t)pages + 1) * PAGE;
    char *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    room = mremap(room, size, 2 * size, MREMAP_MAYMOVE);
    observe((unsigned char)room[size]++);
}

static void descriptors(int number)
{
    observe((unsigned)open("/dev/null", O_RDONLY));
    observe((unsigned)fcntl(STDOUT_FILENO, F_GETFD));
    observe((unsigned)fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    if (number % 2)
        close(STDOUT_FILENO);
    else
        dup2(STDERR_FILENO, 40 + number);
}

static void ignore(int number)
{
    (void)number;
}

static void handlers(int number)
{
    sigset_t one, blocked, pending;
    observe(signal(SIGHUP, number % 2 ? ignore : SIG_IGN) == SIG_DFL);
    sigpending(&pending);
    sigemptyset(&one);
    sigaddset(&one, SIGPIPE);
    sigprocmask(SIG_BLOCK, &one, &blocked);
    observe((unsigned)(sigismember(&blocked, SIGPIPE) + 2 * sigismember(&pending, SIGPIPE)));
    raise(SIGPIPE);
}

static void settings(int number)
{
    char folder[PAGE];
    struct rlimit files;
    observe(umask((mode_t)number & 077));
    observe(getcwd(folder, sizeof folder) ? strlen(folder) : 0);
    observe((unsigned)chdir("/"));
    observe(alarm(1000) != 0);
    observe(getenv("SCENE_WAS_HERE") != NULL);
    setenv("SCENE_WAS_HERE", "1", 1);
    getrlimit(RLIMIT_NOFILE, &files);
    observe(files.rlim_cur--);
    setrlimit(RLIMIT_NOFILE, &files);
    observe(_MM_GET_ROUNDING_MODE());
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
}

static void farewell(void)
{
    observe(9);
}

static void at_exit(int unused)
{
    (void)unused;
    atexit(farewell);
}

static void protect(int unused)
{
    (void)unused;
    static _Alignas(PAGE) volatile unsigned char page[PAGE];
    observe(page[0]++);
    mprotect((void *)page, PAGE, PROT_READ);
}

static void unprotect_code(int unused)
{
    (void)unused;
    mprotect((void *)((uintptr_t)observe / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void generate_code(int unused)
{
    (void)unused;
    unsigned char *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *code = 0xc3; /* ret */
    ((void (*)(void))(uintptr_t)code)();
}

static void read_clock(int unused)
{
    (void)unused;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static void exit_by_system_call(int code)
{
    syscall(SYS_exit_group, code);
}

static void addresses(int unused)
{
    (void)unused;
    void *room = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("addresses %p\n", room);
}

static void set_locale(int unused)
{
    (void)unused;
    observe(MB_CUR_MAX);
    setlocale(LC_ALL, "C.UTF-8");
}

static void make_timer(int unused)
{
    (void)unused;
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
}

static void print(int number)
{
    printf("printed %d\n", number);
}

const struct scene state_scenes[] = {
    {"trim", trim},
    {"discard", discard},
    {"globals", globals},
    {"heap", heap},
    {"brk", program_break},
    {"mapping", mapping},
    {"handlers", handlers},
    {"descriptors", descriptors},
    {"settings", settings},
    {"atexit", at_exit},
    {"protect", protect},
    {"print", print},
    {"make-timer", make_timer},
    {"locale", set_locale},
    {"addresses", addresses},
    {"unprotect", unprotect_code},
    {"generate", generate_code},
    {"clock", read_clock},
    {"exit-group", exit_by_system_call},
    {0},
};
