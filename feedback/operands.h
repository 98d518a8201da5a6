/* Reads what a program compares while it runs one input. It takes an extra run on the native
 * source, whichever source gives the coverage, and so needs a 64-bit target. */
#ifndef FEEDBACK_OPERANDS_H
#define FEEDBACK_OPERANDS_H

#include "base/array.h"
#include "feedback/runner.h"
#include "harness/probes.h"

#include <string.h>

#define MOST_HITS UINT8_MAX

/* An instruction that compares, or a call, which may. Sites are numbered as they are first met. */
struct site {
    uint8_t kind, flags; /* enum comparison_kind and enum probe_flag; set once it has compared */
    bool is_known;
    /* The branches that follow it. Unless PROBE_DECIDES is set, they are only likely to depend on
     * it. The modules live as long as the reader. */
    uint8_t branch_count;
    struct ptedge_location place;
    struct {
        struct ptedge_location at, not_taken, taken;
    } branches[MOST_PROBE_BRANCHES];
};

/* One time that a site compared. Numbers are little-endian, and both are as wide. */
struct comparison {
    uint32_t site;
    uint8_t hit; /* how many of its site's came before it in the run */
    uint8_t sizes[2];
    uint8_t length; /* an argument of a call that may be a length, or 0 */
    uint8_t operands[2][LARGEST_OPERAND];
};

/* In the order in which they were made. All zero is empty. */
typedef ARRAY(struct comparison) comparison_list;

/* How many hits of each site to read, by its number; `others` is for those past the count. */
struct site_budgets {
    const uint8_t *items;
    uint32_t count;
    uint8_t others;
};

struct operand_reader;

/* Starts the target of these options once more. What they point to must outlive the reader. Returns
 * NULL and fills `error` on failure, as for a 32-bit target. */
struct operand_reader *operand_reader_open(const struct runner_options *options,
                                           struct error *error);
void operand_reader_close(struct operand_reader *reader);

/* Runs the input, and replaces the list's items. To read all, pass `{.others = MOST_HITS}`. */
bool operands_read(struct operand_reader *reader, const struct target_input *input,
                   struct site_budgets budgets, unsigned timeout_ms, comparison_list *list,
                   struct target_result *result, struct error *error);

/* Valid until the next read. */
const struct site *operand_site(const struct operand_reader *reader, uint32_t number);
uint32_t operand_site_count(const struct operand_reader *reader);

static inline bool site_compares_numbers(const struct site *site)
{
    return site->kind < COMPARES_BYTES;
}

/* For a site that compares numbers. A float comes as its bits. */
static inline uint64_t comparison_number(const struct comparison *comparison, unsigned side)
{
    uint64_t number = 0;

    memcpy(&number, comparison->operands[side], comparison->sizes[side]);
    return number;
}

#endif
