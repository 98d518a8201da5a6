/* usage: extended_state [tiles|key|memory] < ACT
 * Uses AMX's tiles and protection keys. The argument says what it has before main. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define REQUEST_FEATURE 0x1023
#define TILE_DATA 18
#define ROW 64

static int key;
static volatile char *page;

static void ask_for_tiles(void)
{
    printf("asked: %ld\n", syscall(SYS_arch_prctl, REQUEST_FEATURE, TILE_DATA));
}

static void load_tile(char value)
{
    char shapes[ROW] = {[0] = 1, [16] = ROW, [48] = 1}, row[ROW] = {value};
    __asm__ volatile("ldtilecfg (%0); tileloadd (%1,%2), %%tmm0"
                     :
                     : "r"(shapes), "r"(row), "r"(0L)
                     : "memory");
}

static void show_tile(void)
{
    char shapes[ROW] = {0}, row[ROW] = {0};
    __asm__ volatile("sttilecfg (%0)" : : "r"(shapes) : "memory");
    if (shapes[0])
        __asm__ volatile("tilestored %%tmm0, (%0,%1)" : : "r"(row), "r"(0L) : "memory");
    printf("palette %d, tile %d\n", shapes[0], row[0]);
}

static void spoil_tile(int number)
{
    show_tile();
    load_tile((char)number);
}

static void keep_tile_over_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spoil_tile}, NULL);
    load_tile(3);
    raise(SIGUSR1);
    show_tile();
}

static void show_rights(void)
{
    printf("rights %d\n", pkey_get(key));
}

static void deny(void)
{
    pkey_set(key, PKEY_DISABLE_WRITE);
}

static void spoil_rights(int number)
{
    (void)number;
    show_rights();
    pkey_set(key, 0);
}

static void keep_rights_over_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spoil_rights}, NULL);
    deny();
    raise(SIGUSR1);
    show_rights();
}

static void free_key(void)
{
    printf("freed: %d\n", pkey_free(key));
}

static void map_page(void)
{
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void lock_new_page(void)
{
    map_page();
    pkey_mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE, key);
    *page = 7;
    pkey_set(key, PKEY_DISABLE_ACCESS);
}

static void touch(void)
{
    printf("page %d\n", ++*page);
}

static void touch_unlocked(void)
{
    pkey_set(key, 0);
    touch();
    pkey_set(key, PKEY_DISABLE_ACCESS);
}

static void replace_locked_page(void)
{
    lock_new_page();
    munmap((void *)page, PAGE);
    map_page();
    touch();
}

static __attribute__((constructor)) void start(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    if (argc > 1 && strcmp(argv[1], "tiles") == 0)
        syscall(SYS_arch_prctl, REQUEST_FEATURE, TILE_DATA);
    else if (argc > 1)
        key = pkey_alloc(0, 0);
    if (argc > 1 && strcmp(argv[1], "memory") == 0)
        lock_new_page();
}

int main(void)
{
    static const struct {
        const char *name;
        void (*perform)(void);
    } acts[] = {{"ask", ask_for_tiles},
                {"tile", show_tile},
                {"tile-signal", keep_tile_over_signal},
                {"rights", show_rights},
                {"deny", deny},
                {"rights-signal", keep_rights_over_signal},
                {"free", free_key},
                {"touch", touch},
                {"unlock", touch_unlocked},
                {"replace", replace_locked_page}};
    char name[32] = "";
    if (scanf("%31s", name) != 1)
        return EXIT_FAILURE;
    for (size_t i = 0; i < sizeof acts / sizeof *acts; i++)
        if (strcmp(acts[i].name, name) == 0)
            acts[i].perform();
    return EXIT_SUCCESS;
}
