/* usage: gunzip FILE; the benchmark links it both statically and dynamically. */
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

int main(int argc, char **argv)
{
    gzFile file = argc > 1 ? gzopen(argv[1], "rb") : NULL;
    if (!file)
        return EXIT_FAILURE;
    char line[256];
    for (unsigned number = 1; gzgets(file, line, sizeof line); number++)
        printf("%u %s", number, line);
    return gzclose(file) == Z_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
