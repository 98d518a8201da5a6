/* What a campaign's folder keeps of the command that made it. docs/targets.md has the format. */
#ifndef FEEDBACK_AFL_STORED_COMMAND_H
#define FEEDBACK_AFL_STORED_COMMAND_H

#include "base/array.h"
#include "base/error.h"

#define STORED_COMMAND_FILE "ptedge_command"

enum word_kind {
    WORD_DIRECTORY,
    WORD_TARGET_OPTION,
    WORD_FUZZ_OPTION,
    WORD_ARGUMENT, /* of the target's command */
    WORD_VARIABLE,
    WORD_KIND_COUNT,
};

/* Owns its words. All zero is empty. */
struct stored_command {
    ARRAY(char *) words[WORD_KIND_COUNT]; /* a list that has any ends with a NULL, not counted */
    bool out_of_memory;
};

void stored_command_add(struct stored_command *command, enum word_kind kind, const char *word);
void stored_command_free(struct stored_command *command);

bool stored_command_exists(const char *folder);

/* Only its owner may read it, as variables may be private. */
bool stored_command_write(const struct stored_command *command, const char *folder,
                          struct error *error);

/* Refuses one that another user could have written. */
bool stored_command_read(struct stored_command *command, const char *folder, struct error *error);

#endif
