/* usage: write_bytes trace WORDS | code HEX */
#include "tests/libdecode/flow/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    struct bytes bytes = strcmp(argv[1], "code") == 0 ? parse_hex(argv[2]) : encode_words(argv[2]);
    bool written = fwrite(bytes.items, 1, bytes.size, stdout) == bytes.size;

    free(bytes.items);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
