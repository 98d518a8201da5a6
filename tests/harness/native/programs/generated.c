/* Acts that make code, and change it. */
#include "acts.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EVERYTHING (PROT_READ | PROT_WRITE | PROT_EXEC)
#define VALUE_AT 1

/* mov $0, %eax; test %edi, %edi; jz 1f; neg %eax; 1: ret */
static const uint8_t constant[] = {0xb8, 0, 0, 0, 0, 0x85, 0xff, 0x74, 2, 0xf7, 0xd8, 0xc3};

static int call(const void *code, int argument)
{
    return ((int (*)(int))(uintptr_t)code)(argument);
}

static uint8_t *write_constant(uint8_t *code, int value)
{
    memcpy(code, constant, sizeof constant);
    code[VALUE_AT] = (uint8_t)value;
    return code;
}

static uint8_t *generate(const uint8_t *bytes, size_t size)
{
    return memcpy(map_pages(1, EVERYTHING), bytes, size);
}

static void in_place(void)
{
    uint8_t *code = map_pages(2, EVERYTHING), *across_pages = code + PAGE - 1;
    for (int value = 1; value < 4; value++) {
        SHOW(call(write_constant(code, value), value % 2));
        SHOW(call(write_constant(across_pages, value), 0));
    }
    across_pages[VALUE_AT] = 9;
    SHOW(call(across_pages, 0));
}

/* The branch moves, so decoding with the wrong version of the bytes cannot succeed. */
static void move_branch(void)
{
    uint8_t *code = map_pages(1, EVERYTHING);
    for (int round = 0; round < 6; round++) {
        memset(code, 0x90, PAGE);
        write_constant(code + round % 3, round);
        SHOW(call(code, round % 2));
    }
}

static void next_instruction(void)
{
    /* mov %dil, 1f+1(%rip); 1: mov $0, %eax; ret */
    static const uint8_t bytes[] = {0x40, 0x88, 0x3d, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3};
    uint8_t *code = generate(bytes, sizeof bytes);
    for (int value = 1; value < 4; value++)
        SHOW(call(code, value));
}

static void last_instruction(void)
{
    /* xor %eax, %eax; 1: add $1, %eax; incb 1b+2(%rip); dec %edi; jnz 1b; ret */
    static const uint8_t bytes[] = {0x31, 0xc0, 0x83, 0xc0, 1,    0xfe, 0x05, 0xf9,
                                    0xff, 0xff, 0xff, 0xff, 0xcf, 0x75, 0xf3, 0xc3};
    SHOW(call(generate(bytes, sizeof bytes), 10));
}

/* It turns the store that it has just run into a return, and runs it again. */
static void own_instruction(void)
{
    /* mov %edi, %eax; 1: movb $0xc3, 1b(%rip); inc %eax; jmp 1b */
    static const uint8_t bytes[] = {0x89, 0xf8, 0xc6, 0x05, 0xf9, 0xff, 0xff,
                                    0xff, 0xc3, 0xff, 0xc0, 0xeb, 0xf5};
    SHOW(call(generate(bytes, sizeof bytes), 4));
}

static void data_beside_code(void)
{
    /* 1: incl 2048(%rip); dec %edi; jnz 1b; mov 2038(%rip), %eax; ret */
    static const uint8_t bytes[] = {0xff, 0x05, 0,    8,    0, 0, 0xff, 0xcf, 0x75,
                                    0xf6, 0x8b, 0x05, 0xf6, 7, 0, 0,    0xc3};
    SHOW(call(generate(bytes, sizeof bytes), 100));
}

static void mapped_twice(void)
{
    int fd = memfd_create("code", 0);
    SHOW(ftruncate(fd, PAGE));
    uint8_t *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *executable = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    for (int value = 1; value < 4; value++) {
        write_constant(writable, value);
        SHOW(call(executable, 0));
    }
    SHOW(pwrite(fd, "\x09", 1, VALUE_AT));
    SHOW(call(executable, 1));
}

static void read_into_code(void)
{
    uint8_t *code = generate(constant, sizeof constant);
    int ends[2];
    SHOW(pipe(ends) + write(ends[1], "\x01\x02", 2));
    for (int round = 0; round < 2; round++) {
        SHOW(call(code, 0));
        SHOW(read(ends[0], code + VALUE_AT, 1));
    }
    SHOW(call(code, 0));
}

static void flip_protection(void)
{
    uint8_t *code = map_pages(1, PROT_NONE);
    for (int value = 1; value < 4; value++) {
        mprotect(code, PAGE, PROT_READ | PROT_WRITE);
        write_constant(code, value);
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        SHOW(call(code, 0));
    }
}

static void execute_only(void)
{
    uint8_t *code = write_constant(map_pages(1, PROT_READ | PROT_WRITE), 6);
    mprotect(code, PAGE, PROT_EXEC);
    SHOW(call(code, 1));
}

static void remap(void)
{
    uint8_t *code = map_pages(2, EVERYTHING);
    SHOW(call(write_constant(code, 1), 0));
    SHOW(call(write_constant(code + PAGE, 2), 0));
    SHOW(call(mremap(code + PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code), 0));
    munmap(code, PAGE);
    code = mmap(code, PAGE, EVERYTHING, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    SHOW(call(write_constant(code, 3), 0));
}

static void no_longer_executable(void)
{
    uint8_t *code = generate(constant, sizeof constant);
    signal(SIGSEGV, SIG_DFL);
    SHOW(call(code, 0));
    mprotect(code, PAGE, PROT_READ | PROT_WRITE);
    SHOW(call(code, 0));
}

__asm__(".pushsection .text; own_constant: mov $1, %eax; ret; .popsection");
extern uint8_t own_constant[] __attribute__((visibility("hidden")));

/* A snapshot must put the program's own code back, and forget the translation. */
static void patch_program(void)
{
    uint8_t *page = own_constant - (uintptr_t)own_constant % PAGE;
    SHOW(call(own_constant, 0));
    mprotect(page, (size_t)(own_constant + VALUE_AT + 1 - page), EVERYTHING);
    own_constant[VALUE_AT]++;
    SHOW(call(own_constant, 0));
}

static void patch_through_proc(void)
{
    int memory = open("/proc/self/mem", O_RDWR);
    for (uint8_t value = 5; value < 7; value++) {
        SHOW(call(own_constant, 0));
        SHOW(pwrite(memory, &value, 1, (off_t)(uintptr_t)(own_constant + VALUE_AT)));
    }
    SHOW(call(own_constant, 0));
    close(memory);
}

static uint8_t *early_code, *unused_code[2];

static __attribute__((constructor)) void generate_early(void)
{
    early_code = generate(constant, sizeof constant);
    call(early_code, 0);
    for (int i = 0; i < 2; i++)
        unused_code[i] = generate(constant, sizeof constant);
}

/* A region's number must not be the one that an earlier run gave it. */
static void second_region(void)
{
    SHOW(call(unused_code[1], 0));
}

static void both_regions(void)
{
    SHOW(call(unused_code[0], 1));
    second_region();
}

/* Only the first of these writes changes the file's time. */
static void rewrite_file(void)
{
    int fd = open("code", O_RDWR | O_CREAT | O_TRUNC, 0600);
    SHOW(ftruncate(fd, PAGE));
    uint8_t *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    for (int value = 1; value < 4; value++) {
        write_constant(writable, value);
        uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
        SHOW(call(code, 0));
        munmap(code, PAGE);
    }
}

static void patch_early_code(void)
{
    SHOW(call(early_code, 0));
    early_code[VALUE_AT]++;
    SHOW(call(early_code, 0));
}

static void *release(void *code)
{
    usleep(1000);
    ((volatile uint8_t *)code)[1] = 0;
    return NULL;
}

static void patch_from_thread(void)
{
    /* 1: jmp 1b; mov %edi, %eax; ret */
    static const uint8_t bytes[] = {0xeb, 0xfe, 0x89, 0xf8, 0xc3};
    uint8_t *code = generate(bytes, sizeof bytes);
    pthread_t thread;
    pthread_create(&thread, NULL, release, code);
    SHOW(call(code, 5));
    pthread_join(thread, NULL);
}

static void patch_in_child(void)
{
    uint8_t *code = write_constant(map_pages(1, EVERYTHING), 1);
    SHOW(call(code, 0));
    pid_t child = fork();
    if (child == 0)
        _exit(call(write_constant(code, 2), 0));
    show_end(child);
    SHOW(call(code, 0));
}

const struct act generated_acts[] = {
    {"in-place", in_place},
    {"move-branch", move_branch},
    {"next-instruction", next_instruction},
    {"last-instruction", last_instruction},
    {"own-instruction", own_instruction},
    {"data-beside-code", data_beside_code},
    {"mapped-twice", mapped_twice},
    {"read-into-code", read_into_code},
    {"flip-protection", flip_protection},
    {"execute-only", execute_only},
    {"remap", remap},
    {"no-longer-executable", no_longer_executable},
    {"patch-program", patch_program},
    {"patch-through-proc", patch_through_proc},
    {"patch-early-code", patch_early_code},
    {"second-region", second_region},
    {"both-regions", both_regions},
    {"rewrite-file", rewrite_file},
    {"patch-from-thread", patch_from_thread},
    {"patch-in-child", patch_in_child},
    {0},
};
