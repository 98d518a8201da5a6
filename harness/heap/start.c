/* Where the allocator takes hold of a process, and its last look when that ends. */
#include "harness/heap/heap.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

EXPORTED void ptedge_check_heap(void);

struct heap_memory *shared;
static struct heap_memory alone = {.is_running = true};
static bool has_started, is_checking;

void find_next(void *function, const char *name)
{
    void *symbol;
    memcpy(&symbol, function, sizeof symbol);
    symbol = symbol ? symbol : dlsym(RTLD_NEXT, name);
    memcpy(function, &symbol, sizeof symbol);
}

/* Not with getenv and unsetenv: a program may have its own, as bash does. */
static char **find_variable(const char *prefix)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, prefix, strlen(prefix)) == 0)
            return variable;
    return NULL;
}

static void remove_variable(char **variable)
{
    for (; *variable; variable++)
        variable[0] = variable[1];
}

static void leave_preload_list(const char *own)
{
    char **variable = find_variable("LD_PRELOAD=");
    char *start = variable ? strstr(*variable, own) : NULL;
    if (!start)
        return;
    char *end = start + strlen(own);
    if (start[-1] == '=' && !*end)
        remove_variable(variable);
    else
        memmove(start - !*end, end + !!*end, strlen(end + !!*end) + 1);
}

static struct heap_memory *map_shared(const char *path)
{
    long fd = syscall(SYS_open, path, O_RDWR | O_CLOEXEC);
    void *memory = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, 0);
    syscall(SYS_close, fd);
    return memory == MAP_FAILED ? NULL : memory;
}

bool heap_start(void)
{
    if (has_started || !environ)
        return is_checking;
    has_started = true;
    char **variable = find_variable(HEAP_VARIABLE "=");
    shared = variable ? map_shared(strchr(*variable, '/')) : &alone;
    is_checking = shared && blocks_open();
    return is_checking;
}

bool heap_is_alone(void)
{
    return shared == &alone;
}

static void *module_of(void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fbase : NULL;
}

/* Any that comes before ours, or between ours and glibc's. */
static bool has_other_allocator(void *own_base)
{
    Dl_info first;
    const ElfW(Sym) *symbol = NULL;
    /* A program that is not position-independent has an entry for a function whose address it
     * takes. */
    bool is_before =
        dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &first, (void **)&symbol, RTLD_DL_SYMENT) &&
        first.dli_fbase != own_base && symbol && symbol->st_shndx != SHN_UNDEF;
    return is_before || module_of(dlsym(RTLD_NEXT, "malloc")) !=
                            module_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
}

static _Noreturn void check_and_exit(int status)
{
    ptedge_check_heap();
    for (;;)
        syscall(SYS_exit_group, status);
}

static __attribute__((constructor)) void take_hold(void)
{
    Dl_info own;
    heap_start();
    char **variable = find_variable(HEAP_VARIABLE "=");
    if (!shared || !dladdr(&shared, &own))
        return;
    if (variable && (*variable)[sizeof HEAP_VARIABLE] != '1') {
        remove_variable(variable);
        leave_preload_list(own.dli_fname);
    }
    enum heap_state state = has_other_allocator(own.dli_fbase) ? HEAP_OTHER_ALLOCATOR
                            : is_checking                      ? HEAP_CHECKING
                                                               : HEAP_NO_ROOM;
    if (!shared->is_running || !shared->state) {
        shared->state = state;
        shared->exit_function = (uintptr_t)check_and_exit;
    }
    is_checking = state == HEAP_CHECKING;
    if (!is_checking)
        return;
    pthread_atfork(blocks_lock, blocks_unlock, blocks_unlock);
    faults_catch();
}

__attribute__((destructor)) void ptedge_check_heap(void)
{
    if (is_checking)
        blocks_check();
}

EXPORTED void _exit(int status)
{
    check_and_exit(status);
}

EXPORTED void _Exit(int status)
{
    check_and_exit(status);
}
