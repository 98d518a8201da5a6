/* Compiled into seeds for the targets that read ELF files: a jump table, imports, a function that
 * does not return, and one that is reached only through a pointer. */
#include <stdlib.h>

int imported(int value);

static int by_pointer(int value)
{
    if (value < 0)
        abort();
    return value * 3;
}

int (*volatile handler)(int) = by_pointer;

int main(int count, char **arguments)
{
    switch (arguments[count - 1][0]) {
    case 'a':
        return imported(count) + 1;
    case 'b':
        return handler(count);
    case 'c':
        return imported(imported(7));
    case 'e':
        exit(count);
    case 'f':
        return count << 4;
    case 'g':
        return count / 3;
    default:
        return 0;
    }
}
