/* A campaign's folder remembers its target, options, environment and working directory. */
#ifndef CLI_REMEMBERED_H
#define CLI_REMEMBERED_H

#include "feedback/afl/stored_command.h"
#include "harness/target.h"
#include "report/triage/repeat.h"

#include <stdio.h>

/* In the folder: the input that the target finds before its entry. */
#define START_INPUT_FILE "ptedge_start_input"

/* Adds all but the options of `fuzz` itself. */
void remembered_note_target(struct stored_command *command, const struct target_options *options);

/* For options that name no target yet. `path` is a campaign's folder or something in it. Fills in
 * what was not given, takes on the environment and the working directory, and prints the command.
 * NULL if nothing is stored; exits if what is stored cannot be used. It can be called once. */
const struct stored_command *remembered_recall(const char *path, struct target_options *options);

/* A path that the user has typed, as it holds after the recall. Takes NULL and "-". */
const char *remembered_typed_path(const char *path);

/* What the recall has changed, for a command that the user is to type. */
const struct surroundings *remembered_surroundings(void);

/* Writes a space and the word, as a shell would take it. */
void print_word(FILE *out, const char *word);

#endif
