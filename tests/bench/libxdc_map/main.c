/* usage: libxdc-map LIBXDC SET TRACE...
 * What `ptedge map` does, with libxdc. It is a program of its own, to start as fast as it can. */
#include "tests/bench/decoders.h"

#include <stdio.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define COUNTED_AT_ONCE 64

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    libxdc_load(argv[1]);
    struct trace_set set = trace_set_load_code(argv[2]);
    struct libxdc_handle *handle = libxdc_map.open(&set);
    for (int i = 3; i < argc; i++) {
        struct trace trace = read_file(argv[i], "");
        size_t bytes_set = 0;
        if (!libxdc_map.decode(handle, &trace))
            exit(EXIT_FAILURE);
        for (size_t first = 0; first < MAP_SIZE; first += COUNTED_AT_ONCE) {
            uint8_t count = 0;
            for (size_t k = 0; k < COUNTED_AT_ONCE; k++)
                count = (uint8_t)(count + (handle->map[first + k] != 0));
            bytes_set += count;
        }
        printf("%s %zu %016llx\n", argv[i], bytes_set,
               (unsigned long long)XXH3_64bits(handle->map, MAP_SIZE));
        free(trace.bytes);
    }
    exit(EXIT_SUCCESS);
}
