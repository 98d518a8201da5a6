/* usage: unpacker FILE. Only its generated code looks at the input, and crashes on "UP". */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* cmpb $'U', (%rdi); jne 1f; cmpb $'P', 1(%rdi); jne 1f; ud2; 1: ret */
static const uint8_t packed[] = {0x80, 0x3f, 'U',  0x75, 8,    0x80, 0x7f,
                                 1,    'P',  0x75, 2,    0x0f, 0x0b, 0xc3};

int main(int argc, char **argv)
{
    char input[8] = "";
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!file || !fgets(input, sizeof input, file))
        return EXIT_FAILURE;
    void *code = mmap(NULL, sizeof packed, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(char *))(uintptr_t)memcpy(code, packed, sizeof packed))(input);
    return EXIT_SUCCESS;
}
