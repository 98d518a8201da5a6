/* usage: driver LIBRARY [MODULE:]FUNCTION ADDRESS ARGUMENTS
 * The program that calls a library's function with each input. ADDRESS is the function's in the
 * library, or empty. ARGUMENTS is two digits: which of them get the input's address and size.
 * With no ptedge around it, as under a debugger, it makes one call with its standard input. */
#include "harness/agent/agent.h"
#include "harness/heap/shared.h"
#include "harness/runtime/shared.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARGUMENT_COUNT 6
#define LARGEST_INPUT ((size_t)257 << 20)

typedef int fuzzed_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
typedef int initializer(int *argc, char ***argv);

static size_t address_argument, size_argument;

static _Noreturn void fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    _exit(EXIT_FAILURE);
}

/* The loader comes first, as it knows which variant of a function suits the CPU. */
static void *find(void *library, char *place, const char *address)
{
    char *colon = strrchr(place, ':'), *name = colon ? colon + 1 : place, *end;
    struct link_map *module;
    if (colon && !*address) {
        *colon = '\0';
        library = dlopen(place, RTLD_LAZY | RTLD_NOLOAD);
        *colon = ':';
        address = name;
    }
    void *symbol = library ? dlsym(library, name) : NULL;
    uintptr_t offset = strtoul(address, &end, 16);
    if (symbol || !library || !offset || *end || dlinfo(library, RTLD_DI_LINKMAP, &module) != 0)
        return symbol;
    return (void *)(module->l_addr + offset);
}

static fuzzed_function *load(char **words)
{
    char *path = words[1], *name = words[2];
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        fail(dlerror());
    void *symbol = find(library, name, words[3]);
    if (!symbol) {
        fprintf(stderr,
                "it exports no function '%s'; 'nm -D' lists the names for --function, which also "
                "takes an address\n",
                name);
        _exit(EXIT_FAILURE);
    }
    fuzzed_function *function;
    memcpy(&function, &symbol, sizeof function);

    initializer *initialize;
    symbol = dlsym(library, "LLVMFuzzerInitialize");
    memcpy(&initialize, &symbol, sizeof initialize);
    static char *arguments[2], **argv = arguments;
    static int argc = 1;
    arguments[0] = path;
    if (initialize)
        initialize(&argc, &argv);
    return function;
}

static const uint64_t *map_input(void)
{
    struct stat status;
    int fd = agent_open(CHANNEL_INPUT, O_RDONLY);
    if (fd < 0 || fstat(fd, &status) != 0)
        fail("ptedge's input cannot be opened");
    const uint64_t *input = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (input == MAP_FAILED)
        fail("ptedge's input cannot be mapped; is the memory limit too low?");
    agent_close(fd);
    return input;
}

/* A heap copy of the exact size lets a checking allocator see an overrun. */
static void call(fuzzed_function *function, const uint64_t *input)
{
    size_t size = (size_t)input[0];
    uint8_t *data = malloc(size ? size : 1);
    if (!data)
        fail("no memory for the input");
    memcpy(data, input + 1, size);
    uintptr_t arguments[ARGUMENT_COUNT] = {0};
    arguments[address_argument] = (uintptr_t)data;
    arguments[size_argument] = size;
    function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    free(data);
}

/* The library's exit handlers do not run. */
static _Noreturn void finish(void)
{
    void (*check_heap)(void) = NULL;
    find_next(&check_heap, HEAP_CHECK_FUNCTION);
    fflush(NULL);
    if (check_heap)
        check_heap();
    _exit(EXIT_SUCCESS);
}

/* The runtime is its own fork server, so the agent stays idle. */
static _Noreturn void run_in_runtime(char **argv, const uint64_t *input)
{
    agent.keeper = 0;
    fuzzed_function *function = load(argv);
    syscall(RUNTIME_CALL, RUNTIME_CALL_ENTRY);
    do
        call(function, input);
    while (syscall(RUNTIME_CALL, RUNTIME_CALL_NEXT_RUN) == 1);
    finish();
}

static _Noreturn void run_alone(char **argv)
{
    uint64_t *input = mmap(NULL, LARGEST_INPUT, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (input == MAP_FAILED)
        fail("no memory for the input");
    input[0] = fread(input + 1, 1, LARGEST_INPUT - sizeof *input, stdin);
    call(load(argv), input);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        fail("This program is a part of ptedge, which starts it.");
    address_argument = (size_t)(argv[4][0] - '0') % ARGUMENT_COUNT;
    size_argument = (size_t)(argv[4][1] - '0') % ARGUMENT_COUNT;
    if (!agent_configure())
        run_alone(argv);
    interposed_hook_exit();
    const uint64_t *input = map_input();
    if (syscall(RUNTIME_CALL, RUNTIME_CALL_NEXT_RUN) == 0)
        run_in_runtime(argv, input);
    fuzzed_function *function = agent.load_late ? NULL : load(argv);
    enum worker_kind kind = server_fork_workers();
    if (!function)
        function = load(argv);

    server_start_runs(kind);
    pid_t worker = getpid();
    call(function, input);
    while (kind == WORKER_LOOP && getpid() == worker) {
        agent.platform->set_tracing(false);
        agent_send_about(worker, EVENT_RUN_DONE, 0);
        agent_wait();
        agent.platform->set_tracing(true);
        call(function, input);
    }
    finish();
}
