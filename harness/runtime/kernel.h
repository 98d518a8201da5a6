/* The runtime shares no C library with the target, so it calls the kernel itself. */
#ifndef HARNESS_RUNTIME_KERNEL_H
#define HARNESS_RUNTIME_KERNEL_H

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>

#define PAGE UINT64_C(4096)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE_MEMORY (MAP_PRIVATE | MAP_ANONYMOUS)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* SYSCALL(name, arguments...) gives the result, or -errno. */
#define SYSCALL(...) SYSCALL_PADDED(SYS_##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                              \
    kernel_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline bool failed(long result)
{
    return (unsigned long)result > -PAGE;
}

static inline uint64_t page_down(uint64_t address)
{
    return address & -PAGE;
}

static inline uint64_t page_up(uint64_t address)
{
    return page_down(address + PAGE - 1);
}

/* `limit` may be NULL. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit)
{
    SYSCALL(futex, word, FUTEX_WAIT, value, limit);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
    SYSCALL(futex, word, FUTEX_WAKE, INT32_MAX);
}

/* support.c */

/* Writes the pieces, up to a NULL, to standard error and exits. */
_Noreturn void fatal(const char *piece, ...) __attribute__((sentinel));

/* Zeroed memory that costs nothing until it is used. */
void *reserve(size_t size);

/* Where reserve_aside puts things. The threads come first. */
#define ASIDE_WATCH (UINT64_C(88) << 30)
#define ASIDE_INPUT (UINT64_C(89) << 30)
#define ASIDE_COMMAND (UINT64_C(92) << 30)
#define ASIDE_POOL (UINT64_C(96) << 30)
#define ASIDE_COPIES (UINT64_C(100) << 30)
#define ASIDE_STASH (UINT64_C(104) << 30)

/* The same, but far from the target's mappings, so that it moves none of them. May give -errno. */
long reserve_aside(size_t size, int protection, uint64_t offset);

/* Each writes a string, and returns its end. */
char *put_text(char *at, const char *text);
char *put_number(char *at, uint64_t number);

/* Reads a decimal number and a space. */
uint32_t take_number(char **at);

#endif
