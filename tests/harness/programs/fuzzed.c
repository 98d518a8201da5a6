/* A library with functions to fuzz. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int crash_on_third_call(const uint8_t *data, size_t size);
int leak(const uint8_t *data, size_t size);

static int initialised;
static volatile int vowels;
static sem_t asked, answered;

static void *serve(void *unused)
{
    while (sem_wait(&asked) == 0)
        sem_post(&answered);
    return unused;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    pthread_t thread;
    initialised += *argc == 1 && (*argv)[0];
    if (getenv("EARLY_THREAD") && sem_init(&asked, 0, 0) == 0 && sem_init(&answered, 0, 0) == 0)
        pthread_create(&thread, NULL, serve, NULL);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (initialised != 1 || (size == 3 && memcmp(data, "bug", 3) == 0))
        abort();
    if (getenv("EARLY_THREAD") && sem_post(&asked) == 0)
        sem_wait(&answered);
    for (size_t i = 0; i < size; i++)
        if (strchr("aeiou", data[i]))
            vowels++;
    return 0;
}

int leak(const uint8_t *data, size_t size)
{
    static char *volatile lost;
    (void)data;
    lost = malloc(3 << 20);
    memset(lost, (int)size + 1, 3 << 20);
    return 0;
}

int crash_on_third_call(const uint8_t *data, size_t size)
{
    (void)data, (void)size;
    static int calls;
    if (++calls == 3)
        abort();
    return 0;
}
