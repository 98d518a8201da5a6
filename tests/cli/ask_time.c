/* Runs code in the vdso. */
#include <time.h>

int main(void)
{
    return time(NULL) < 0;
}
