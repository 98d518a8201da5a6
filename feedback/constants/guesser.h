/* Makes candidates for a target whose operands cannot be read, such as a 32-bit one. It takes the
 * constants that closed branches compare with from the code, and searches for their place. */
#ifndef FEEDBACK_CONSTANTS_GUESSER_H
#define FEEDBACK_CONSTANTS_GUESSER_H

#include "feedback/candidate.h"
#include "feedback/runner.h"

struct guesser;

/* Returns NULL if out of memory. */
struct guesser *guesser_new(struct runner *runner);
void guesser_free(struct guesser *guesser);

/* As solver_visit and solver_next. */
bool guesser_visit(struct guesser *guesser, const struct target_input *input);
bool guesser_next(struct guesser *guesser, struct candidate *candidate);

/* After each of the runner's runs. Returns as frontier_answer. */
const char *guesser_note_run(struct guesser *guesser, const uint8_t *map, bool failed);

#endif
