/* A wrapper, for a library whose function cannot be fuzzed as it is. This one puts the signature
 * that every archive needs in front of the input. */
#include "archive.h"

#include <string.h>

__attribute__((visibility("default"))) int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t archive[1024] = {'A'};

    if (size < sizeof archive) {
        memcpy(archive + 1, data, size);
        archive_parse(archive, 1 + size);
    }
    return 0;
}
