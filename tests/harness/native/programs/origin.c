/* Finds one library through $ORIGIN as it starts, and another as it runs. */
#include "tests/harness/programs/scenes.h"

#include <dlfcn.h>
#include <stdio.h>

static unsigned twice(unsigned value)
{
    return 2 * value;
}

int main(void)
{
    printf("%u %d\n", library_apply(twice, 4), dlopen("$ORIGIN/lib/libodd64.so", RTLD_NOW) != NULL);
    return 0;
}
