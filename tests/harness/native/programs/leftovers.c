/* Leaves behind what only the runtime keeps. It reads its input a byte at a time. For "many"
 * it maps thousands of files as code, and for "load" it loads the library that its argument names.
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILES 3000
#define PAGE 4096

void finish(void);

__attribute__((noinline)) void finish(void)
{
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    char text[32] = "";
    for (size_t i = 0; i < sizeof text - 1 && read(STDIN_FILENO, &text[i], 1) == 1; i++)
        continue;
    for (int i = 0; strcmp(text, "many") == 0 && i < FILES; i++) {
        int fd = memfd_create("code", 0);
        munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0), PAGE);
        close(fd);
    }
    if (strcmp(text, "load") == 0)
        return argc < 2 || !dlopen(argv[1], RTLD_NOW);
    finish();
}
