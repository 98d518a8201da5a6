/* A target that makes and rewrites code. Each byte of its input picks something to do. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define NOPS 3000 /* more than a translator takes at once */

static uint8_t *page;

static int call(unsigned offset, int argument)
{
    return ((int (*)(int))(uintptr_t)(page + offset))(argument);
}

/* cmp edi, 'P'; jne done; ud2; done: ret */
static void unpack(char letter)
{
    static const uint8_t code[] = {0x83, 0xff, 'P', 0x75, 2, 0x0f, 0x0b, 0xc3};
    memcpy(page, code, sizeof code);
    call(0, letter);
}

/* As many nops as times, and a ret. */
static void compile(int times)
{
    memset(page + 0x10, 0x90, (size_t)times);
    page[0x10 + times] = 0xc3;
    while (times--)
        call(0x10, 0);
}

/* Falls through many nops into mov al, value; ret. */
static void rewrite_the_end(uint8_t value)
{
    memset(page + 0x100, 0x90, NOPS);
    memcpy(page + 0x100 + NOPS, (uint8_t[]){0xb0, value, 0xc3}, 3);
    call(0x100, 0);
    call(0x100, 0);
}

/* mov [rip + 1], dil; mov al, 0; ret: it writes to its own next instruction. */
static void rewrite_itself(int value)
{
    static const uint8_t code[] = {0x40, 0x88, 0x3d, 1, 0, 0, 0, 0xb0, 0, 0xc3};
    memcpy(page + 0x40, code, sizeof code);
    call(0x40, value);
}

/* mov eax, number; ret */
static void compile_many(void)
{
    for (int number = 0; number < 300; number++) {
        memcpy(page + 0x80, (uint8_t[]){0xb8, (uint8_t)number, (uint8_t)(number >> 8), 0, 0, 0xc3},
               6);
        call(0x80, 0);
    }
}

static int patched(void)
{
    return 0x5eed;
}

static void patch(void)
{
    uint8_t *code = (uint8_t *)(uintptr_t)patched;
    mprotect(code - (uintptr_t)code % PAGE, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    uint8_t *constant = memchr(code, 0x5e, 16);
    patched();
    *constant = 0x7e;
    patched();
    patched();
    *constant = 0x5e;
    patched();
}

int main(void)
{
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (char letter; read(STDIN_FILENO, &letter, 1) == 1;) {
        if (letter >= '1' && letter <= '9')
            compile(letter - '0');
        else if (letter == 'x' || letter == 'y')
            rewrite_the_end((uint8_t)letter);
        else if (letter == 's' || letter == 't')
            rewrite_itself(letter);
        else if (letter == 'm')
            compile_many();
        else if (letter == 'p')
            patch();
        else
            unpack(letter);
    }
    return 0;
}
