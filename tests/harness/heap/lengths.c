/* Every input takes the same edges, and one of over 20 bytes overflows a block unseen. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    volatile size_t room = 24; /* what glibc gives for 20 */
    char *name = malloc(room - 4);
    ssize_t size = read(open(argv[argc - 1], O_RDONLY), name, room);
    free(name);
    return size < 0;
}
