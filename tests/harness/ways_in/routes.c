/* Aborts in `finish`, which each first byte of standard input reaches from another place. */
#include <stdio.h>
#include <stdlib.h>

static void finish(void)
{
    abort();
}

int main(void)
{
    void (*volatile pointer)(void) = finish;
    int route = getchar();
    if (route == 'a')
        finish();
    if (route == 'b')
        finish();
    pointer();
}
