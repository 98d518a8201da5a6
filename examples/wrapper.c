/* A wrapper, for a library whose function cannot be fuzzed as it is. This one puts the name record
 * that every archive needs in front of the input. */
#include "archive.h"

#include <string.h>

__attribute__((visibility("default"))) int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum {
        NAME_RECORD_SIZE = 3
    };
    uint8_t archive[1024] = {'N', 1, 'a'};

    if (size <= sizeof archive - NAME_RECORD_SIZE) {
        memcpy(archive + NAME_RECORD_SIZE, data, size);
        archive_parse(archive, NAME_RECORD_SIZE + size);
    }
    return 0;
}
