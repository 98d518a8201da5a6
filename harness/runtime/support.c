/* The little that the runtime needs of a C library. None of it touches a vector register, as those
 * hold the target's values all along. */
#include "harness/runtime/kernel.h"

#include <stdarg.h>
#include <unistd.h>

#define ASIDE_DISTANCE (UINT64_C(256) << 30)
#define EXIT_CANNOT_LOAD 127

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    void *start = to;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    return start;
}

void *memset(void *to, int byte, size_t size)
{
    void *start = to;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
    return start;
}

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if (target < source)
        return memcpy(to, from, size);
    for (uint64_t word; size >= sizeof word; size -= sizeof word) {
        __builtin_memcpy(&word, source + size - sizeof word, sizeof word);
        __builtin_memcpy(target + size - sizeof word, &word, sizeof word);
    }
    while (size--)
        target[size] = source[size];
    return to;
}

int memcmp(const void *one, const void *other, size_t size)
{
    const uint8_t *first = one, *second = other;
    for (size_t i = 0; i < size; i++)
        if (first[i] != second[i])
            return first[i] - second[i];
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

void fatal(const char *piece, ...)
{
    va_list pieces;
    va_start(pieces, piece);
    for (; piece; piece = va_arg(pieces, const char *))
        SYSCALL(write, STDERR_FILENO, piece, strlen(piece));
    va_end(pieces);
    SYSCALL(write, STDERR_FILENO, "\n", 1);
    for (;;)
        SYSCALL(exit_group, EXIT_CANNOT_LOAD);
}

void *reserve(size_t size)
{
    long address = SYSCALL(mmap, 0, size, READ_WRITE, PRIVATE_MEMORY | MAP_NORESERVE, -1, 0);
    if (failed(address))
        fatal("ptedge's runtime has no memory; raise any memory limit", NULL);
    return (void *)address;
}

long reserve_aside(size_t size, int protection, uint64_t offset)
{
    uint64_t base = ((uintptr_t)reserve_aside - ASIDE_DISTANCE) & -(UINT64_C(1) << 30);
    return SYSCALL(mmap, base + offset, size, protection, PRIVATE_MEMORY | MAP_NORESERVE, -1, 0);
}

char *put_text(char *at, const char *text)
{
    size_t length = strlen(text);
    return (char *)memcpy(at, text, length + 1) + length;
}

char *put_number(char *at, uint64_t number)
{
    char digits[21] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return put_text(at, first);
}

uint32_t take_number(char **at)
{
    uint32_t number = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = number * 10 + (uint32_t)(**at - '0');
    *at += **at == ' ';
    return number;
}
