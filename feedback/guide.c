#include "feedback/guide.h"

#include "feedback/constants/guesser.h"
#include "feedback/solver/solver.h"

static void fall_back(struct guide *guide, const char *reason)
{
    if (target_info(runner_target(guide->runner))->bits == 64)
        guide->warn("the mutator cannot read operands, and goes on with constants alone: %s",
                    reason);
    guide_close(guide);
    guide->guesser = guesser_new(guide->runner);
}

bool guide_visit(struct guide *guide, const struct target_input *input)
{
    struct solver_options options = {.runner = guide->options, .seed = guide->seed};
    struct error error;

    if (!guide->solver && !guide->guesser &&
        !(guide->solver = solver_open(guide->runner, options, &error)))
        fall_back(guide, error.text);
    if (guide->solver && solver_failure(guide->solver))
        fall_back(guide, solver_failure(guide->solver));
    return guide->solver ? solver_visit(guide->solver, input)
                         : guide->guesser && guesser_visit(guide->guesser, input);
}

bool guide_next(struct guide *guide, struct candidate *candidate)
{
    return guide->solver ? solver_next(guide->solver, candidate)
                         : guide->guesser && guesser_next(guide->guesser, candidate);
}

void guide_note_run(struct guide *guide, const uint8_t *map, const struct runner_outcome *outcome)
{
    bool failed = outcome->run.crash.kind || outcome->run.timed_out;
    const char *fault = guide->guesser ? guesser_note_run(guide->guesser, map, failed) : NULL;

    if (fault)
        guide->warn("%s, so the mutator cannot read what it compares with", fault);
}

void guide_close(struct guide *guide)
{
    solver_close(guide->solver);
    guesser_free(guide->guesser);
    guide->solver = NULL;
    guide->guesser = NULL;
}
