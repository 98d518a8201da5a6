/* usage: list_program FILE
 * Prints what static recovery alone finds: "function|block|case ADDRESS", in objdump's hex, and
 * after a function its name. */
#include "binary/listing.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct error error = {.text = "expected one x86 ELF file"};
    struct binary *binary = argc == 2 ? binary_open(argv[1], &error) : NULL;
    struct cfg cfg;
    if (!binary || !binary_read_symbols(binary, &error) || !cfg_recover(&cfg, binary, NULL, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    for (uint32_t i = 0; i < cfg.functions.count; i++)
        printf("function %" PRIx64 " %s\n", cfg.functions.items[i].address,
               listing_function(&cfg.functions.items[i], (char[TEXT_SIZE]){0}));
    for (uint32_t i = 0; i < cfg.blocks.count; i++)
        printf("block %" PRIx64 "\n", cfg.blocks.items[i].address);
    for (uint32_t i = 0; i < cfg.successors.count; i++)
        if (cfg.successors.items[i].kind == SUCCESSOR_INDIRECT)
            printf("case %" PRIx64 "\n", cfg.blocks.items[cfg.successors.items[i].block].address);
    cfg_free(&cfg);
    binary_free(binary);
    return EXIT_SUCCESS;
}
