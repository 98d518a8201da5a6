/* usage: cpu_time FILE COMMAND...
 * Runs the command, and writes to FILE the CPU seconds of it and all its descendants. The shell's
 * `time` would miss those that outlive their parents, such as a fork server. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: cpu_time FILE COMMAND...");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = fork();
    if (command == 0)
        execvp(argv[2], argv + 2);
    if (command <= 0)
        err(EXIT_FAILURE, "%s", argv[2]);

    int result = EXIT_FAILURE, status;
    for (pid_t ended; (ended = wait(&status)) > 0;)
        if (ended == command && WIFEXITED(status))
            result = WEXITSTATUS(status);

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *file = fopen(argv[1], "w");
    if (!file)
        err(EXIT_FAILURE, "%s", argv[1]);
    fprintf(file, "%.4f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime));
    return fclose(file) == 0 ? result : EXIT_FAILURE;
}
