/* Takes its memory from the kernel, as a program with its own allocator does. */
#include <stddef.h>
#include <sys/mman.h>

int main(void)
{
    return mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}
