/* usage: launcher exec|fork|spawn PROGRAM [ARGUMENT...]. Exits with the program's status. */
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    char *no_variables[] = {NULL};
    pid_t child = strcmp(argv[1], "fork") == 0 ? fork() : 0;
    if (strcmp(argv[1], "spawn") == 0)
        posix_spawn(&child, argv[2], NULL, NULL, argv + 2, no_variables);
    if (child == 0)
        execv(argv[2], argv + 2);
    int status;
    return waitpid(child, &status, 0) == child ? WEXITSTATUS(status) : EXIT_FAILURE;
}
