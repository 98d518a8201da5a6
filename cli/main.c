#include "cli/commands.h"
#include "ptedge.h"

#include <argp.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define STACK_NEEDED ((size_t)512 << 10) /* libdw takes about 200 KiB for a line table */

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"fuzz", command_fuzz, "fuzz a program with AFL++"},
    {"run", command_run, "run a program once, or be the fork server of an AFL++ tool"},
    {"triage", command_triage, "sort crashes and hangs into bugs"},
    {"record", command_record, "record a run as a perf.data"},
    {"cover", command_cover, "report the coverage of a corpus or of traces"},
    {"edges", command_edges, "print the edges of traces, with their counts"},
    {"map", command_map, "fill an AFL++ map for each trace"},
    {"dump", command_dump, "print a trace's packets, as ptdump does"},
    {"flow", command_flow, "print a trace's instructions, as ptxed does"},
    {"doctor", command_doctor, "check what this machine can do"},
};
#define COMMAND_COUNT (sizeof commands / sizeof *commands)

static void print_usage(FILE *out)
{
    fputs("Usage: ptedge COMMAND [OPTION...]\n"
          "Exact edge coverage of x86 programs from Intel Processor Trace.\n\n",
          out);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(out, "  %-8s%s\n", commands[i].name, commands[i].purpose);
    fputs("\n'ptedge COMMAND --help' lists a command's options.\n", out);
}

static int run_command(int argc, char **argv)
{
    static char title[32], help[] = "--help";

    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[0], "--version") == 0) {
        printf("ptedge %s\n", ptedge_version());
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            snprintf(title, sizeof title, "ptedge %s", commands[i].name);
            argv[0] = title;
            if (argc == 2 && strcmp(argv[1], "-h") == 0)
                argv[1] = help;
            return commands[i].run(argc, argv);
        }
    }
    warnx("'%s' is not a command; 'ptedge --help' lists them", argv[0]);
    return EXIT_USAGE;
}

/* Past `ulimit -f`, a write then fails and says so. Unlike SIG_IGN, this is not passed on. */
static void let_write_fail(int signal_number)
{
    (void)signal_number;
}

static __attribute__((noinline)) void grow_stack(void)
{
    volatile char room[STACK_NEEDED];
    room[0] = 0;
    (void)room;
}

/* A stack that grows into a cap on the address space gives a fault, where malloc gives an error. */
static bool reserve_stack(void)
{
    struct rlimit space, stack;
    if (getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur == RLIM_INFINITY ||
        getrlimit(RLIMIT_STACK, &stack) != 0 || stack.rlim_cur < 2 * STACK_NEEDED)
        return true;
    void *room = mmap(NULL, STACK_NEEDED, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    munmap(room, STACK_NEEDED);
    grow_stack();
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (!reserve_stack())
        errx(EXIT_FAILURE, "out of memory; raise the limit of 'ulimit -v'");
    signal(SIGXFSZ, let_write_fail);
    argp_err_exit_status = EXIT_USAGE;
    int status = run_command(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        warn("cannot write to standard output");
        return EXIT_FAILURE;
    }
    return status;
}
