/* magic [FILE]: aborts behind a 4-byte, an 8-byte and a memcmp test in turn. Each is one branch, so
 * coverage gives no sign of getting closer. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct header {
    uint32_t flags, signature;
    uint64_t length, format;
    char creator[24];
};

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
    struct header header;

    if (!file) {
        perror(argv[1]);
        return 2;
    }
    size_t headers = fread(&header, sizeof header, 1, file);
    fclose(file);
    if (!headers || header.signature != 0x8badf00d)
        return 1;
    puts("known signature");
    if (header.format != 0x1f2e3d4c5b6a7988)
        return 1;
    puts("known format");
    if (memcmp(header.creator, "Aperture Science 3.1", 20) != 0)
        return 1;
    abort();
}
