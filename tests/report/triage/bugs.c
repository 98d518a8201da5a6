/* Has a bug for each letter of its input, and skips other bytes. A letter's argument follows it. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCENE __attribute__((noinline, noclone))

/* NOLINTBEGIN: the errors are what it is for */
static volatile int sink;
static int *volatile nowhere;
static jmp_buf escape;

SCENE void null_write(void)
{
    *nowhere = 1;
}

SCENE void read_at(const uint8_t *argument)
{
    sink = *(int *)((uintptr_t)argument[0] << (argument[1] & 63));
}

SCENE void smash(const uint8_t *argument)
{
    static volatile char *volatile at;
    static char byte;
    volatile char buffer[16];
    byte = (char)argument[0];
    for (at = buffer, sink = 0; sink < 200; sink++)
        *at++ = byte;
}

SCENE void call_pointer(const uint8_t *argument)
{
    void (*function)(void);
    memcpy(&function, argument, sizeof function);
    function();
    sink++;
}

SCENE void measure_one(void)
{
    sink = (int)strlen((char *)nowhere);
}

SCENE void measure_other(void)
{
    sink = 1 + (int)strlen((char *)nowhere);
}

SCENE void pong(int left);

SCENE void ping(int left)
{
    if (left == 0)
        *nowhere = 2;
    pong(left - 1);
    sink++;
}

SCENE void pong(int left)
{
    ping(left);
    sink++;
}

SCENE void give_up(void)
{
    fputs("earlier\nthe \033table is full\n", stderr);
    abort();
}

SCENE void jump_out(int depth)
{
    if (!depth)
        longjmp(escape, 1);
    if (sink >= 0)
        jump_out(depth - 1);
    sink++;
}

SCENE void after_longjmp(void)
{
    if (!setjmp(escape))
        jump_out(5);
    null_write();
    sink++;
}

SCENE int compare(const void *a, const void *b)
{
    if (++sink == 6)
        *nowhere = 3;
    return strcmp(a, b);
}

SCENE void in_callback(void)
{
    char words[][2] = {"e", "d", "c", "b", "a", "f"};
    sink = 0;
    qsort(words, 6, 2, compare);
    sink++;
}

SCENE void note_signal(int number)
{
    sink += number;
}

SCENE void after_signal(void)
{
    signal(SIGUSR1, note_signal);
    raise(SIGUSR1);
    null_write();
    sink++;
}

SCENE void leave(int number)
{
    _exit(number);
}

SCENE void behind_handler(void)
{
    signal(SIGSEGV, leave);
    null_write();
    sink++;
}

SCENE void *in_thread(void *unused)
{
    null_write();
    return unused;
}

SCENE void in_child(void)
{
    if (fork() == 0)
        null_write();
    wait(NULL);
    sink++;
}

SCENE void step(int i)
{
    for (int k = 0; k < (i & 3); k++)
        sink++;
}

SCENE void after_long_run(void)
{
    for (int i = 0; i < 400000; i++)
        step(i);
    null_write();
    sink++;
}

SCENE void spin(int start)
{
    for (int i = start;; i = (i + 1) & 0xffff)
        step(i);
}

/* It has no branch that shows in a trace. */
SCENE void idle(void)
{
    for (;;)
        sink++;
}

SCENE void block(void)
{
    pause();
    sink++;
}

SCENE void free_twice(void)
{
    void *volatile block = malloc(20);
    free(block);
    free(block);
    sink++;
}

SCENE void overflow(int extra)
{
    volatile char *block = malloc(32);
    for (int i = 0; i <= 32 + (extra & 3); i++)
        block[i] = 1;
    free((void *)block);
}

SCENE void use_freed(void)
{
    char *volatile block = malloc(64);
    free(block);
    sink = block[20];
}

SCENE int act(const uint8_t *text, size_t size)
{
    uint8_t padded[600] = {0};
    pthread_t thread;
    memcpy(padded, text, size < 512 ? size : 512);
    for (const uint8_t *at = padded; *at; at++) {
        switch (*at) {
            // clang-format off
        case 'A': give_up(); break;
        case 'B': block(); break;
        case 'C': in_callback(); break;
        case 'D': free_twice(); break;
        case 'E': ping(-1); break;
        case 'F': in_child(); break;
        case 'G': after_signal(); break;
        case 'H': behind_handler(); break;
        case 'I': idle(); break;
        case 'J': after_longjmp(); break;
        case 'K': after_long_run(); break;
        case 'L': spin(at[1]); break;
        case 'M': measure_one(); break;
        case 'N': measure_other(); break;
        case 'O': overflow(at[1]); break;
        case 'P': ping(at[1] & 15); break;
        case 'R': read_at(at + 1); break;
        case 'S': smash(at + 1); break;
        case 'T': pthread_create(&thread, NULL, in_thread, NULL), pthread_join(thread, NULL); break;
        case 'U': use_freed(); break;
        case 'W': call_pointer(at + 1); break;
        case 'Z': sink /= at[1]; break;
            // clang-format on
        }
    }
    return 0;
}
/* NOLINTEND */

int main(int argc, char **argv)
{
    static uint8_t text[512];
    FILE *file = argc > 1 && strcmp(argv[argc - 1], "-") != 0 ? fopen(argv[argc - 1], "r") : stdin;
    if (!file)
        return 1;
    act(text, fread(text, 1, sizeof text, file));
    return sink < 0;
}
