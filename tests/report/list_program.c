/* usage: list_program FILE
 * Prints what static recovery alone finds: "function|block|case ADDRESS", in objdump's hex. */
#include "report/recover/program.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct binary *binary = argc == 2 ? binary_from_file(argv[1]) : NULL;
    if (!binary)
        errx(EXIT_FAILURE, "expected one x86 ELF file");
    struct program program = program_recover(binary, NULL);
    for (uint32_t i = 0; i < program.functions.count; i++)
        printf("function %" PRIx64 "\n", program.functions.items[i].address);
    for (uint32_t i = 0; i < program.blocks.count; i++)
        printf("block %" PRIx64 "\n", program.blocks.items[i].address);
    for (uint32_t i = 0; i < program.successors.count; i++)
        if (program.successors.items[i].kind == SUCCESSOR_INDIRECT)
            printf("case %" PRIx64 "\n",
                   program.blocks.items[program.successors.items[i].block].address);
    program_free(&program);
    binary_free(binary);
    return EXIT_SUCCESS;
}
