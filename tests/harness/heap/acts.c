/* Does to the heap what its input names: a file, standard input, or a call of `act`. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

/* NOLINTBEGIN(clang-analyzer-*): the errors are the point. */

static volatile size_t sink;
static char *from_start_up;
static sigjmp_buf recovery;

/* The compiler learns nothing of what passes through these. */
static char *hidden(void *volatile pointer)
{
    return pointer;
}

static char *make(volatile size_t size)
{
    return hidden(malloc(size));
}

static char *drop(char *block)
{
    free(hidden(block));
    return block;
}

static void require(int condition)
{
    if (!condition) /* an error of the heap is all that a checked run can report */
        sink = (size_t)make(48)[48];
}

static __attribute__((constructor)) void start_up(void)
{
    from_start_up = make(40);
}

static void overflow(void)
{
    make(32)[32] = 1;
}

static void one_byte(void)
{
    char *block = make(13);
    block[13] = 0;
    drop(block);
}

static void never_freed(void)
{
    make(5)[5] = 0;
}

static void quick_exit_after(void)
{
    never_freed();
    _exit(0);
}

static void over_read(void)
{
    sink = (size_t)make(16)[20];
}

static void unended_string(void)
{
    sink = strlen(memset(make(64), 'a', 64));
}

static void large(void)
{
    make(3 << 20)[3 << 20] = 1;
}

static void before(void)
{
    char *block = make(4096);
    block[-1] = 0;
    drop(block);
}

static void read_freed(void)
{
    sink = (size_t)drop(make(64))[20];
}

static void write_moved(void)
{
    char *block = make(64);
    hidden(realloc(hidden(block), 60));
    block[3] = 1;
}

static void free_twice(void)
{
    drop(drop(make(24)));
}

static void free_inside(void)
{
    drop(make(100) + 16);
}

static void free_static(void)
{
    static char bytes[64];
    drop(bytes + 32);
}

static void free_stack(void)
{
    char bytes[64] = "";
    drop(bytes + 32);
}

static void early_block(void)
{
    sink = (size_t)from_start_up[48];
}

static void *overflow_unheard(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    overflow();
    return unused;
}

static void in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, overflow_unheard, NULL);
    pthread_join(thread, NULL);
}

static void in_child(void)
{
    if (fork() == 0) {
        over_read();
        _exit(0);
    }
    wait(NULL);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void under_handler(void)
{
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        over_read();
}

static void crowd(void)
{
    for (int i = 0; i < 20000; i++)
        make(8);
    for (int i = 0; i < 5; i++) /* the sizes below are no longer rare */
        make(10), make(20), make(100);
}

static void overflow_in_crowd(void)
{
    crowd();
    char *first = make(10), *second = make(20);
    memset(first, 1, (size_t)(second - first) < 200 ? (size_t)(second - first) : 11);
    drop(second);
}

static void write_freed_in_crowd(void)
{
    crowd();
    drop(make(100))[70] = 1;
}

static void rare_block_in_crowd(void)
{
    crowd();
    over_read();
}

/* The rest are correct. */

static void strings(void)
{
    for (size_t size = 1; size < 300; size++) {
        char *text = memset(make(size), 'a', size), *copy = make(size);
        text[size - 1] = '\0';
        memmove(copy, text, size);
        sink = strlen(text) + strspn(text, "ab") + strcspn(text, "xyz") + !strstr(text, "aab") +
               !strchr(text, 'b') + !strrchr(text, 'b') + !memchr(text, 'b', size) +
               !memrchr(text, 'b', size) + !strcmp(text, copy) + !strcasecmp(text, copy) +
               !memcmp(text, copy, size) + !strncmp(text + size / 2, copy, 1000) +
               !memmem(text, size, "ab", 2) + !memchr(text + size, 'a', 0);
        wchar_t *wide = calloc(size, sizeof *wide);
        sink = wcslen(wmemset(wide, L'a', size - 1));
        free(wide);
        drop(text), drop(copy);
    }
}

static void sizes(void)
{
    volatile size_t most = SIZE_MAX;
    for (size_t size = 0; size < 9000; size += 61) {
        char *block = make(size);
        require((uintptr_t)block % 16 == 0 && malloc_usable_size(block) >= size);
        memset(block, 7, malloc_usable_size(block));
        block = realloc(block, 2 * size + 1);
        require(!size || block[size - 1] == 7);
        drop(block);
    }
    for (size_t alignment = sizeof(void *); alignment <= 1 << 20; alignment *= 2) {
        void *block = NULL;
        require(posix_memalign(&block, alignment, 100) == 0 && (uintptr_t)block % alignment == 0);
        drop(memset(block, 1, 100));
    }
    drop(memset(pvalloc(10), 1, 4096));
    require(!make(most) && errno == ENOMEM && !calloc(most / 2, 4) && !pvalloc(most));
    char *block = make(10);
    require(!realloc(hidden(block), most - 100) && !reallocarray(hidden(block), most / 2, 4));
    block[9] = 1;
    errno = EDOM;
    drop(block);
    require(errno == EDOM);
}

static void huge(void)
{
    for (size_t size = 1 << 20; size; size *= 2) {
        char *block = realloc(make(1), size);
        if (block)
            block[0] = block[size - 1] = 1;
        drop(block);
    }
}

static void many(void)
{
    static char *blocks[100000];
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        blocks[i] = memset(make(i % 50), 1, i % 50);
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i += 2)
        drop(blocks[i]);
}

static void freed_blocks_take_no_mapping(void)
{
    int lines = 0;
    for (int i = 0; i < 1000; i++)
        drop(make(100));
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int byte; (byte = getc(maps)) != EOF;)
        lines += byte == '\n';
    require(lines < 500);
}

static void no_mappings_left(void)
{
    char *early = make(100);
    for (int i = 0; i < 1 << 17; i++)
        if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            break;
    drop(early);
    for (size_t size = 1; size < 100; size++)
        drop(memset(make(size), 1, size));
}

static void *churn(void *inherited)
{
    free(inherited);
    for (size_t i = 0; i < 500; i++)
        drop(memset(make(i), 1, i));
    return make(10);
}

static void threads_and_forks(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, churn, make(10));
    for (int i = 0; i < 4; i++) {
        if (fork() == 0)
            _exit(!churn(from_start_up));
        wait(NULL);
    }
    for (size_t i = 0; i < 4; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        free(result);
    }
}

static void own_protection(void)
{
    struct sigaction earlier;
    char *page = hidden(valloc(4096));
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover}, &earlier);
    require(earlier.sa_handler == SIG_DFL);
    mprotect(page, 4096, PROT_NONE);
    if (!sigsetjmp(recovery, 1))
        page[0] = 1;
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    drop(page);
}

static void environment(void)
{
    require(!getenv("LD_PRELOAD") && !getenv("PTEDGE_HEAP"));
}

/* NOLINTEND(clang-analyzer-*) */

#define ACT(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }

__attribute__((visibility("default"))) int act(const char *name, size_t size);

int act(const char *name, size_t size)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } acts[] = {
        ACT(overflow),
        ACT(one_byte),
        ACT(never_freed),
        ACT(quick_exit_after),
        ACT(over_read),
        ACT(unended_string),
        ACT(large),
        ACT(before),
        ACT(read_freed),
        ACT(write_moved),
        ACT(free_twice),
        ACT(free_inside),
        ACT(free_static),
        ACT(free_stack),
        ACT(early_block),
        ACT(in_thread),
        ACT(in_child),
        ACT(under_handler),
        ACT(overflow_in_crowd),
        ACT(write_freed_in_crowd),
        ACT(rare_block_in_crowd),
        ACT(strings),
        ACT(sizes),
        ACT(huge),
        ACT(many),
        ACT(freed_blocks_take_no_mapping),
        ACT(no_mappings_left),
        ACT(threads_and_forks),
        ACT(own_protection),
        ACT(environment),
    };
    for (size_t i = 0; i < sizeof acts / sizeof *acts; i++) {
        if (size >= strlen(acts[i].name) && memcmp(name, acts[i].name, strlen(acts[i].name)) == 0 &&
            (size == strlen(acts[i].name) || name[strlen(acts[i].name)] == ' ')) {
            acts[i].run();
            return 0;
        }
    }
    return 1;
}

int main(int argc, char **argv)
{
    char name[64];
    ssize_t size = read(argc > 1 ? open(argv[1], O_RDONLY) : STDIN_FILENO, name, sizeof name);
    return act(name, size > 0 ? (size_t)size : 0);
}
