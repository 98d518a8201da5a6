/* usage: reader HOW [FILE]
 * Takes its input in one of the ways that a first look should remark on. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int parse(int first)
{
    if (first == 'X')
        abort();
    return first == 'a';
}

static int load(const char *path)
{
    FILE *file = path ? fopen(path, "re") : stdin;
    if (!file)
        return EOF;
    int first = fgetc(file);
    fclose(file);
    return first;
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "", *wanted = getenv("READER_WANTS");
    if (strcmp(how, "slow") == 0)
        usleep(20000);
    if (strcmp(how, "stuck") == 0)
        pause();
    if ((strcmp(how, "file") == 0 && argc < 3) || (strcmp(how, "terminal") == 0 && !isatty(0)))
        return 2;
    if (strcmp(how, "fussy") == 0 && (!wanted || access(wanted, F_OK) != 0))
        return 2;
    return parse(load(strcmp(how, "stdin") == 0 ? NULL : argv[2]));
}
