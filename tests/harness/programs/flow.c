/* Scenes whose branches are the same in every run, natively or emulated. */
#include "scenes.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned result;

static __attribute__((noinline)) unsigned collatz(unsigned value)
{
    if (value % 2)
        return result = 3 * value + 1;
    return value / 2;
}

static __attribute__((noinline)) unsigned scramble(unsigned value)
{
    return value * 2654435761u + 12345;
}

unsigned wander(unsigned seed, int steps)
{
    static unsigned (*volatile const functions[])(unsigned) = {collatz, scramble};
    for (int i = 0; i < steps; i++) {
        seed = scramble(seed);
        switch (seed >> 29) {
        case 0:
            seed += collatz(seed >> 8);
            break;
        case 1:
            seed ^= functions[seed >> 12 & 1](seed);
            break;
        case 2:
            seed += library_apply(collatz, seed >> 4);
            break;
        case 3:
            result = seed;
            break;
        case 4:
            result = ~seed;
            break;
        default:
            seed++;
        }
    }
    return seed;
}

static void branches(int steps)
{
    wander((unsigned)steps, steps);
}

static int compare(const void *left, const void *right)
{
    if (*(const int *)left < *(const int *)right)
        return -1;
    return collatz(*(const unsigned *)left) != 0;
}

static void callbacks(int seed)
{
    int values[12];
    for (unsigned i = 0; i < 12; i++)
        values[i] = (int)(scramble((unsigned)seed + i) >> 8);
    qsort(values, 12, sizeof *values, compare);
}

/* Where an emulator ends a block with no branch, or a branch has one place to go either way. */
static void oddities(int count)
{
    char bytes[64], *to = bytes;
    size_t left = (size_t)count % sizeof bytes;
    __asm__ volatile("rep stosb; nop; rep stosb" : "+D"(to), "+c"(left) : "a"(0) : "memory");
    __asm__ volatile("test %0, %0; jz 1f; 1: jnz 2f; 2: pause" : : "r"(count) : "cc");
    static _Alignas(64) char misaligned[8];
    __asm__ volatile("nop; lock incl 1(%0); nop" : : "r"(misaligned) : "cc", "memory");
    left = 3;
    __asm__ volatile("1: loop 1b" : "+c"(left));
    __asm__ volatile("jmp 1f; .balign 4096; .skip 4090; 1: nop; nop; nop; mov $0x12345678, %%eax;"
                     ".rept 600; inc %%eax; .endr"
                     :
                     :
                     : "eax", "cc");
}

static void *work(void *number)
{
    wander((unsigned)(uintptr_t)number, 20);
    return NULL;
}

static void threads(int count)
{
    pthread_t ids[8];
    for (int done = 0; done < count; done += 8) {
        int batch = count - done < 8 ? count - done : 8;
        for (int i = 0; i < batch; i++)
            pthread_create(&ids[i], NULL, work, (void *)(uintptr_t)(done + i));
        for (int i = 0; i < batch; i++)
            pthread_join(ids[i], NULL);
    }
}

static void children(int count)
{
    for (int i = 0; i < count; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit((int)wander((unsigned)i, 20) & 1);
        waitpid(child, NULL, 0);
    }
}

static void leave_thread(int unused)
{
    (void)unused;
    pthread_t thread;
    /* None of our code, which the thread might or might not reach before the exit. */
    pthread_create(&thread, NULL, (void *(*)(void *))(void (*)(void))pause, NULL);
}

static void execute(int in_child)
{
    pid_t child = in_child ? fork() : 0;
    if (child == 0) {
        execl("/bin/true", "true", NULL);
        _exit(EXIT_FAILURE);
    }
    waitpid(child, NULL, 0);
    wander(1, 10);
}

static __attribute__((noinline)) void leap(jmp_buf *to, int height)
{
    if (wander((unsigned)height, 3) || height)
        longjmp(*to, 1);
}

static void jumps(int count)
{
    static jmp_buf here;
    for (volatile int i = 0; i < count; i++)
        if (setjmp(here) == 0)
            leap(&here, i);
}

/* Two libraries in turn, so that one takes the other's addresses. */
static void plugins(int count)
{
#ifndef STATIC
    for (int i = 0; i < count; i++) {
        void *library = dlopen(i % 2 ? PLUGIN_ODD : PLUGIN_EVEN, RTLD_NOW);
        void *symbol = library ? dlsym(library, "plugin_apply") : NULL;
        unsigned (*apply)(unsigned (*)(unsigned), unsigned);
        if (!symbol)
            abort();
        memcpy(&apply, &symbol, sizeof apply);
        apply(collatz, (unsigned)i + 5);
        dlclose(library);
    }
#endif
    result = (unsigned)count;
}

static void close_all(int first)
{
    for (int fd = 790; fd < 820; fd++)
        if (close(fd) == 0)
            abort();
    closefrom(first);
    wander(2, 10);
}

static void close_by_system_call(int first)
{
    syscall(SYS_close_range, first, ~0u, 0);
}

static void confine(int unused)
{
    (void)unused;
    wander((unsigned)prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 10);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static void exit_now(int code)
{
    _exit(code);
}

const struct scene flow_scenes[] = {
    {"branches", branches},
    {"callbacks", callbacks},
    {"oddities", oddities},
    {"threads", threads},
    {"children", children},
    {"leave-thread", leave_thread},
    {"execute", execute},
    {"jumps", jumps},
    {"plugins", plugins},
    {"close", close_all},
    {"close-range", close_by_system_call},
    {"confine", confine},
    {"exit", exit},
    {"_exit", exit_now},
    {0},
};
