/* Prints the XXH3-64 of a map on standard input. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

int main(void)
{
    static uint8_t map[65536];

    printf("%016" PRIx64 "\n", XXH3_64bits(map, fread(map, 1, sizeof map, stdin)));
    return 0;
}
