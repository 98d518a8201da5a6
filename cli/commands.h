/* The subcommands. Each gets "ptedge NAME" as argv[0] and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#define EXIT_USAGE 2

int command_fuzz(int argc, char **argv);
int command_run(int argc, char **argv);
int command_record(int argc, char **argv);
int command_triage(int argc, char **argv);
int command_cover(int argc, char **argv);
int command_edges(int argc, char **argv);
int command_map(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_flow(int argc, char **argv);
int command_doctor(int argc, char **argv);

#endif
