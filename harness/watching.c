/* Tells the runtime what the options ask of it. See common/watch.h. */
#include "harness/state.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#define STACK_POINTER 4

const char *target_runtime_option(const struct target_options *options)
{
    return options->socket.port                            ? "--socket"
           : options->exits.count                          ? "--exit"
           : options->terminal                             ? "--terminal"
           : options->library                              ? NULL
           : options->input_in                             ? "--input-in"
           : options->function                             ? "--function in a program"
           : options->entry && strchr(options->entry, ':') ? "--entry with a module"
                                                           : NULL;
}

bool target_takes_input(const struct target_options *options)
{
    return options->library || options->function || options->input_in || options->socket.port ||
           options->input_file || options->terminal;
}

bool target_parse_registers(const char *text, uint8_t numbers[2])
{
    static const char *const names[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
    for (size_t i = 0; i < 2; i++) {
        text += strspn(text, " %$");
        size_t length = strcspn(text, ", ");
        uint8_t number = 0, count = sizeof names / sizeof *names;
        while (number < count &&
               (strlen(names[number]) != length || strncasecmp(text, names[number], length) != 0))
            number++;
        if (number == count || number == STACK_POINTER)
            return false;
        numbers[i] = number;
        text += length + (i == 0 && text[length] == ',');
    }
    return !*text && numbers[0] != numbers[1];
}

bool watching_open(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    if (options->exits.count > MOST_EXITS)
        return error_set(error, "--exit can be given %d times at most", MOST_EXITS);
    for (size_t i = 0; i < options->exits.count; i++)
        if (!place_resolve(&target->program, "--exit", options->exits.items[i],
                           target->host.exits[i], error))
            return false;
    target->watch = channel_map(keeper_fd(&target->keeper, CHANNEL_WATCH), sizeof *target->watch,
                                "the runtime", error);
    return target->watch != NULL;
}

void watching_close(struct target *target)
{
    if (target->watch)
        munmap(target->watch, sizeof *target->watch);
    target->watch = NULL;
}

void watching_reset(struct target *target)
{
    const struct target_options *options = &target->options;
    uint8_t registers[2] = {0};
    bool fills = options->input_in && !options->library &&
                 target_parse_registers(options->input_in, registers);
    struct stat input = {0};
    if (target->input.path[0])
        stat(target->input.path, &input);
    else if (!options->socket.port)
        fstat(target->input.fd, &input);

    memset(target->watch, 0, offsetof(struct watch_memory, waiters));
    target->watch->setup = (struct watch_setup){
        .port = options->socket.port,
        .is_udp = options->socket.is_udp,
        .serves_at_socket = target_starts_at_socket(options),
        .fills_registers = fills,
        .address_register = registers[0],
        .size_register = registers[1],
        .has_exits = fills || options->exits.count,
        .is_terminal = options->terminal,
        .looks = options->looks,
        .input_device = input.st_dev,
        .input_inode = input.st_ino,
    };
}

void source_exits_in(struct source_host *host, const struct target_mapping *mapping,
                     uint64_t addresses[MOST_EXITS])
{
    for (size_t i = 0; i < MOST_EXITS; i++) {
        addresses[i] = place_address_in(host->program, host->exits[i], mapping);
        host->exit_found[i] |= addresses[i] != 0;
    }
}

void watching_check_exits(struct target *target)
{
    char text[2 * PLACE_SIZE];
    for (size_t i = 0; i < target->options.exits.count; i++) {
        snprintf(text, sizeof text,
                 "--exit %s is in none of the code that is loaded at the entry%s",
                 target->options.exits.items[i],
                 target->info.from_cpu ? "; only the native source finds it later" : "");
        if (!target->host.exit_found[i])
            source_notice(&target->host, text);
    }
}
