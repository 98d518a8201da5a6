/* Reads past a heap block or leaks it, if the input says so: for AddressSanitizer to find. */
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    static char *volatile block;
    int letter = getchar();
    block = calloc(8, 1);
    printf("%d\n", block[letter == 'o' ? 8 : 0]);
    fflush(stdout);
    free(block);
    for (int i = 0; i < 10 && letter == 'l'; i++)
        block = malloc(100);
    return 0;
}
