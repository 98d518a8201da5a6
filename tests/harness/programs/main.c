/* usage: scenes [FILE]; with none it reads standard input. */
#include "scenes.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_NO_SCENE 99

const char *input_path;

static void act(const char *name, int number)
{
    const struct scene *lists[] = {flow_scenes, signal_scenes, state_scenes, hostile_scenes,
                                   ending_scenes};
    for (size_t i = 0; i < sizeof lists / sizeof(const struct scene *); i++) {
        for (const struct scene *scene = lists[i]; scene->name; scene++) {
            if (strcmp(scene->name, name) == 0) {
                scene->act(number);
                return;
            }
        }
    }
    exit(EXIT_NO_SCENE);
}

int act_all(const char *path);

__attribute__((noinline)) int act_all(const char *path)
{
    FILE *input = path ? fopen(path, "r") : stdin;
    input_path = path;
    char name[32], number[16];
    while (input && fscanf(input, "%31s %15s", name, number) == 2)
        act(name, (int)strtol(number, NULL, 10));
    return input ? EXIT_SUCCESS : EXIT_NO_SCENE;
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

static __attribute__((constructor)) void before_main(void)
{
    pthread_t thread;
    if (getenv("EARLY_THREAD"))
        pthread_create(&thread, NULL, wait_for_ever, NULL);
    if (getenv("EARLY_FAILURE")) {
        fputs("no licence file\n", stderr);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (getenv("SHOW_START"))
        puts("starting");
    return act_all(argc > 1 ? argv[1] : NULL);
}
