/* A program whose code changes as it runs. Each argument is a scene. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define PAGES 16
#define SLOT 32
#define THREADS 4

typedef int function(int);

static uint8_t *region;

/* Writes `nops` times "nop", then "dec edi; jnz back to the first; ret". Each length gives other
 * edges. */
static function *write_loop(uint8_t *code, unsigned nops)
{
    const uint8_t end[] = {0xff, 0xcf, 0x75, (uint8_t) - (nops + 4), 0xc3};
    function *start;

    memset(code, 0x90, nops);
    memcpy(code + nops, end, sizeof end);
    memcpy(&start, &code, sizeof start);
    return start;
}

static void rewrite(uint8_t *code, unsigned first_length, unsigned times)
{
    for (unsigned i = 0; i < times; i++)
        write_loop(code, (first_length + i) % 20)(3 + (int)(i % 5));
}

static void *generate_in_thread(void *page)
{
    for (unsigned i = 0; i < PAGE / SLOT; i++)
        write_loop((uint8_t *)page + (size_t)i * SLOT, i % 20)(50);
    rewrite(page, 1, 10);
    return NULL;
}

static void generate_in_threads(void)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, generate_in_thread, region + (i + 1) * PAGE);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The child runs what it inherits, and each then writes its own. */
static void generate_in_both(void)
{
    function *inherited = write_loop(region, 7);

    inherited(2);
    pid_t child = fork();
    if (child)
        waitpid(child, NULL, 0);
    inherited(3);
    rewrite(region, child ? 1 : 11, 3);
    if (!child)
        _exit(0);
}

__asm__(".pushsection .text; .balign 4096; patched: dec %edi; jg patched; ret; .balign 4096;"
        ".popsection");
extern uint8_t patched[] __attribute__((visibility("hidden")));

static void patch_own_code(void)
{
    uint8_t *code = patched;
    function *original;

    memcpy(&original, &code, sizeof original);
    original(4);
    mprotect(patched, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    rewrite(patched, 2, 3);
}

static void call_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW), *symbol = dlsym(library, "work");
    function *work;

    memcpy(&work, &symbol, sizeof work);
    work(9);
    dlclose(library);
}

static void load_in_both(void)
{
    pid_t child = fork();

    call_library(child ? "./liba.so" : "./libb.so");
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
    call_library("./libb.so");
}

int main(int argc, char **argv)
{
    region = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "once") == 0)
            rewrite(region, 5, 1);
        else if (strcmp(argv[i], "rewrite") == 0)
            rewrite(region, 0, (unsigned)strtoul(argv[++i], NULL, 10));
        else if (strcmp(argv[i], "threads") == 0)
            generate_in_threads();
        else if (strcmp(argv[i], "fork") == 0)
            generate_in_both();
        else if (strcmp(argv[i], "patch") == 0)
            patch_own_code();
        else if (strcmp(argv[i], "libraries") == 0)
            load_in_both();
        else if (strcmp(argv[i], "exec") == 0)
            execv(argv[i + 1], argv + i + 1);
    }
    return 0;
}
