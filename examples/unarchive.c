/* unarchive [FILE]: counts the files in an archive. */
#include "archive.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    static uint8_t data[4096];
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;

    if (!file) {
        perror(argv[1]);
        return 2;
    }
    int files = archive_parse(data, fread(data, 1, sizeof data, file));
    fclose(file);
    if (files < 0) {
        fputs("not an archive\n", stderr);
        return 1;
    }
    printf("%d files\n", files);
    return 0;
}
