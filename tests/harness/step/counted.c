/* A program whose counts can be worked out by reading it. Its argument picks a scene. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void count_down(void), fault(void), trap(void);

__asm__(".text\n"
        "count_down: mov $5, %ecx\n"
        "again: dec %ecx\n"
        "test_again: jnz again\n"
        "counted: jmp leave_count\n"
        "leave_count: ret\n"
        "fault: xor %eax, %eax\n"
        "faulting: mov (%eax), %eax\n"
        "ret\n"
        "trap: int3\n"
        "trapped: ret\n");

static void *count_in_thread(void *unused)
{
    count_down();
    return unused;
}

static void count_in_handler(int number)
{
    (void)number;
    count_down(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it touches no memory */
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    char bytes[40], *cursor = bytes;
    size_t size = sizeof bytes;
    __asm__ volatile("repeated: rep stosb" : "+D"(cursor), "+c"(size) : "a"(0) : "memory");
    count_down();

    if (strcmp(scene, "thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, count_in_thread, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(scene, "child") == 0) {
        if (fork() == 0)
            count_down();
        wait(NULL);
    } else if (strcmp(scene, "signal") == 0) {
        signal(SIGUSR1, count_in_handler);
        raise(SIGUSR1);
    } else if (strcmp(scene, "trap") == 0) {
        signal(SIGTRAP, count_in_handler);
        trap();
    } else if (strcmp(scene, "execve") == 0) {
        execl(argv[0], argv[0], (char *)NULL);
    } else if (strcmp(scene, "fault") == 0) {
        fault();
    }
    return 7;
}
