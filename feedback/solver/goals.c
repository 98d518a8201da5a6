/* Chooses the comparisons to solve. A branch that has gone both ways is left alone, unless what it
 * compares with can change, as in a search of a table or in a function that many call. */
#include "base/sorted.h"
#include "feedback/solver/study.h"

#include <sys/param.h>

/* A site that leads nowhere is tried ever less often, down to once in this many visits. */
#define LONGEST_REST 64

#define HITS_OF_A_CONSTANT 32
#define GOALS_OF_A_CONSTANT 3
#define GOALS_OF_A_FRESH_SITE 64
#define GOALS_OF_A_TRIED_SITE 12

/* The goals of a study times the input's size stay below this. */
#define MOST_SEARCHED_BYTES ((size_t)4 << 20)

/* A new branch may test the result of a function that many call. So the comparisons just before it
 * count as closed too. */
#define HELPERS_OF_A_BRANCH 2

#define LARGEST_COUNTER_STEP 16

struct choice {
    uint64_t rank; /* the lowest are taken */
    const struct comparison *comparison;
    bool is_closed;
};

static bool is_closed(const struct study *study, const struct site *site)
{
    for (unsigned i = 0; i < site->branch_count; i++) {
        const struct ptedge_location *at = &site->branches[i].at;
        if (!edge_map_has(study->edges, ptedge_edge_id(at, &site->branches[i].taken)) ||
            !edge_map_has(study->edges, ptedge_edge_id(at, &site->branches[i].not_taken)))
            return true;
    }
    return false;
}

bool site_is_settled(const struct study *study, const struct site *site)
{
    bool is_bound = site->flags & PROBE_ORDERED && site->branch_count == 1;

    return site->flags & PROBE_DECIDES && !(site->flags & PROBE_SWITCH) &&
           (site->flags & PROBE_CONSTANT || site->kind == COMPARES_BITS || is_bound) &&
           !is_closed(study, site);
}

static bool is_due(uint32_t visits)
{
    return visits % LONGEST_REST == 0 || visits == 1 || visits == 4 || visits == 16;
}

/* A site with a constant that is not due still gets one reading, to count the visit. */
void goals_set_budgets(struct study *study)
{
    for (uint32_t i = 0; i < study->budgets.count; i++) {
        const struct site_record *record = &study->records.items[i];
        bool is_constant = operand_site(study->reader, i)->flags & PROBE_CONSTANT;
        study->budgets.items[i] = record->is_checksum      ? MOST_HITS
                                  : record->is_settled     ? 0
                                  : !is_constant           ? MOST_HITS
                                  : is_due(record->visits) ? HITS_OF_A_CONSTANT
                                                           : 1;
    }
}

/* Returns whether it is the site's last hit in the run. */
static bool note_visit(struct study *study, const struct comparison *comparison)
{
    struct site_record *record = &study->records.items[comparison->site];
    bool is_last = record->last_study != study->number;

    if (is_last) {
        record->last_study = study->number;
        record->is_settled = site_is_settled(study, study_site(study, comparison));
        record->is_due = is_due(record->visits++) && !record->is_settled;
        record->last_goal = record->goal_count = 0;
        record->has_failed = false;
    }
    record->has_failed =
        record->has_failed ||
        (!is_last && !comparison_is_equal(study_site(study, comparison), comparison));
    return is_last;
}

/* As the kernel places the stack, the heap and the libraries. */
static bool is_pointer(uint64_t number)
{
    return number >> 40 == 0x7f || number >> 40 == 0x55 || number >> 40 == 0x56;
}

/* Whether the site's next hit, if it comes soon, has only counted on. */
static bool is_counter(const struct study *study, const struct comparison *comparison)
{
    const struct comparison *end = study->baseline.items + study->baseline.count;

    for (const struct comparison *next = comparison + 1; next < MIN(end, comparison + 32); next++) {
        if (next->site != comparison->site)
            continue;
        uint64_t moved[2];
        for (unsigned side = 0; side < 2; side++)
            moved[side] = comparison_number(next, side) - comparison_number(comparison, side);
        return !(moved[0] && moved[1]) &&
               moved[0] + moved[1] + LARGEST_COUNTER_STEP <= (uint64_t)2 * LARGEST_COUNTER_STEP;
    }
    return false;
}

static bool is_worth_solving(const struct study *study, const struct comparison *comparison,
                             bool closed)
{
    const struct site *site = study_site(study, comparison);
    bool has_integers = site->kind <= COMPARES_BITS;

    if (site->kind != COMPARES_BITS && !(site->flags & PROBE_ORDERED) &&
        comparison_is_equal(site, comparison))
        return closed && site->flags & PROBE_DECIDES && comparison_number(comparison, 0);
    if (has_integers && is_pointer(comparison_number(comparison, 0)))
        return closed && site->flags & PROBE_ORDERED && !(site->flags & PROBE_CONSTANT);
    return closed || !has_integers || comparison->sizes[0] == 1 || site->flags & PROBE_CONSTANT ||
           !is_counter(study, comparison);
}

/* Bytes are told apart by their hit too, as several words of a table may start alike. */
static uint64_t hash_of(const struct study *study, const struct comparison *comparison)
{
    const struct site *site = study_site(study, comparison);
    bool is_byte = site->kind == COMPARES_INTEGERS && !(site->flags & PROBE_CONSTANT) &&
                   (comparison_number(comparison, 0) | comparison_number(comparison, 1)) < 0x100;
    uint64_t hash = (uint64_t)comparison->site << 8 | (is_byte ? comparison->hit : 0);

    for (unsigned side = 0; side < 2; side++)
        hash = XXH3_64bits_withSeed(comparison->operands[side], comparison->sizes[side], hash);
    return hash;
}

static void add_goal(struct study *study, const struct choice *choice)
{
    struct site_record *record = &study->records.items[choice->comparison->site];
    unsigned flags = study_site(study, choice->comparison)->flags;
    unsigned most = flags & PROBE_SWITCH     ? 1
                    : flags & PROBE_CONSTANT ? GOALS_OF_A_CONSTANT
                    : record->visits == 1    ? GOALS_OF_A_FRESH_SITE
                                             : GOALS_OF_A_TRIED_SITE;

    if (record->goal_count < most) {
        record->goal_count++;
        study->goals[study->goal_count++] =
            (struct goal){.comparison = choice->comparison, .is_closed = choice->is_closed};
    }
}

static int compare_goals(const void *one, const void *other)
{
    return COMPARE(((const struct goal *)one)->comparison,
                   ((const struct goal *)other)->comparison);
}

/* Each site's first choice comes before any site's second. Going backwards makes that its last hit,
 * where the program gave up. */
static uint64_t rank_of(struct study *study, const struct comparison *comparison, bool closed)
{
    struct site_record *record = &study->records.items[comparison->site];
    bool is_first = !record->last_goal;

    record->last_goal = 1;
    return (uint64_t)!is_first << 63 | (uint64_t)(2 * record->visits + !closed) << 24 |
           random_below(&study->random, 1 << 24);
}

/* Of an inlined memcmp, perhaps, whose pieces must all be solved in one study. */
static bool is_piece(const struct site *site)
{
    return !(site->flags & (PROBE_DECIDES | PROBE_ORDERED)) && site->kind != COMPARES_ARGUMENTS;
}

void goals_choose(struct study *study)
{
    size_t most = MIN(MOST_GOALS, 16 + MOST_SEARCHED_BYTES / (study->input.size + 1));
    ARRAY(struct choice) choices = {0};
    struct index known = {0};

    for (uint32_t i = study->baseline.count, helpers = 0; i--;) {
        const struct comparison *comparison = &study->baseline.items[i];
        const struct site_record *record = &study->records.items[comparison->site];
        bool is_last = note_visit(study, comparison), may_help = helpers && !record->is_settled;
        helpers -= helpers > 0;
        if ((!record->is_due && !may_help) || record->is_checksum)
            continue;
        bool closed = is_closed(study, study_site(study, comparison));
        if (is_last && ((closed && record->visits <= 2) || is_piece(study_site(study, comparison))))
            helpers = HELPERS_OF_A_BRANCH;
        closed |= may_help && !(study_site(study, comparison)->flags & PROBE_CONSTANT);
        if (is_worth_solving(study, comparison, closed) &&
            index_add_hash(&known, hash_of(study, comparison)) &&
            !ARRAY_PUSH(choices,
                        (struct choice){rank_of(study, comparison, closed), comparison, closed}))
            break;
    }
    SORT(choices, compare_addresses);
    for (uint32_t i = 0; i < choices.count; i++) {
        struct site_record *record = &study->records.items[choices.items[i].comparison->site];
        if (study->goal_count < most)
            add_goal(study, &choices.items[i]);
        else if (record->last_goal && !record->goal_count)
            record->visits--; /* it stays due */
        record->last_goal = 0;
    }
    qsort(study->goals, study->goal_count, sizeof *study->goals, compare_goals);
    for (unsigned i = 0; i < study->goal_count; i++) {
        struct site_record *record = &study->records.items[study->goals[i].comparison->site];
        study->goals[i].earlier_goal = record->last_goal;
        record->last_goal = (uint16_t)(i + 1);
    }
    ARRAY_FREE(choices);
    index_free(&known);
}
