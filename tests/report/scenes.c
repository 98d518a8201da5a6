/* A target for reports. Each byte of its input picks something to do. Every statement has a line
 * of its own, so that lines can be compared with gcov's. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used)) static

static volatile int total;
static int *volatile nowhere;
static jmp_buf landing;

KEEP void count_to(int limit)
{
    for (int i = 0; i < limit; i++) {
        if (i % 3 == 0)
            total += i;
    }
}

KEEP int compare(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

KEEP void sort_with_callback(void)
{
    char letters[] = "reports";
    qsort(letters, sizeof letters, 1, compare);
    total += letters[1];
}

KEEP void *count_in_thread(void *unused)
{
    count_to(5);
    return unused;
}

KEEP void run_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, count_in_thread, NULL);
    pthread_join(thread, NULL);
}

KEEP void handle(int number)
{
    total += number;
}

KEEP void take_signal(void)
{
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    total++;
}

KEEP void jump_back(void)
{
    if (setjmp(landing) == 0)
        longjmp(landing, 1);
    total++;
}

KEEP void fault_mid_block(void)
{
    total += 1;
    total += *nowhere;
    total += 2;
}

KEEP void hang(void)
{
    for (;;)
        total++;
}

KEEP void behind_the_gate(void)
{
    for (int i = 0; i < total; i++) {
        if (total & 1)
            sort_with_callback();
        else if (total & 2)
            count_to(i);
    }
}

KEEP void gate(void)
{
    if (total == 0x5eed)
        behind_the_gate();
}

KEEP void act(char letter)
{
    switch (letter) {
    case 'a':
        count_to(7);
        break;
    case 'b':
        sort_with_callback();
        break;
    case 'c':
        run_thread();
        break;
    case 'd':
        take_signal();
        break;
    case 'e':
        jump_back();
        break;
    case 'f':
        fault_mid_block();
        break;
    case 'g':
        gate();
        break;
    case 'h':
        hang();
        break;
    default:
        total--;
    }
}

int main(void)
{
    char letter;
    while (read(STDIN_FILENO, &letter, 1) == 1)
        act(letter);
    return 0;
}
