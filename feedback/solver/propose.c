#include "feedback/solver/spelling.h"
#include "feedback/solver/study.h"

#include <sys/param.h>

#define MOST_EDITS 4096
#define MOST_EDIT_BYTES (16 * LARGEST_MUTANT)
#define MOST_GROWTH 16384
#define PLACES_OF_A_SWITCH 2
#define FEW_CASES 12

/* Comparisons that pass together are this close in the run. */
#define LARGEST_GAP 4

#define MOST_LOOP_RUNS 256
#define LOOP_RUNS_OF_AN_OPEN_SITE 64

void propose(struct study *study, uint32_t site, const struct mutant *candidate)
{
    const struct mutant *input = &study->input;
    size_t start = 0, rest = 0, shorter = MIN(input->size, candidate->size);

    if (!candidate->size || study->edits.count == MOST_EDITS ||
        study->edit_bytes.count > MOST_EDIT_BYTES ||
        !index_add_hash(&study->proposed, XXH3_64bits(candidate->bytes, candidate->size)))
        return;
    while (start < shorter && input->bytes[start] == candidate->bytes[start])
        start++;
    while (start + rest < shorter &&
           input->bytes[input->size - 1 - rest] == candidate->bytes[candidate->size - 1 - rest])
        rest++;

    struct edit edit = {site, (uint32_t)start, (uint32_t)(input->size - start - rest),
                        (uint32_t)(candidate->size - start - rest), study->edit_bytes.count};
    if (ARRAY_RESERVE(study->edit_bytes, edit.size + 1) && ARRAY_PUSH(study->edits, edit)) {
        memcpy(study->edit_bytes.items + edit.bytes, candidate->bytes + start, edit.size);
        study->edit_bytes.count += edit.size;
    }
}

bool propose_fields(struct study *study, struct goal *goal, struct aspect aspect,
                    const struct mutant *base, const struct fields *fields, unsigned most)
{
    const struct site *site = study_site(study, goal->comparison);
    uint64_t numbers[MOST_WANTED] = {0};
    bool has_written = false;
    struct value seen, wanted;

    values_of(site, goal->comparison, aspect, &seen, &wanted);
    unsigned count = seen.type < VALUE_BYTES ? wanted_numbers(site, &seen, &wanted, numbers) : 1;
    /* Each case takes a run. */
    if (site->flags & PROBE_SWITCH) {
        bool is_fresh = study->records.items[goal->comparison->site].visits <= 2;
        most = fields->places <= FEW_PLACES ? PLACES_OF_A_SWITCH : 1;
        while (count > FEW_CASES && (!is_fresh || fields->places > FEW_PLACES)) {
            unsigned dropped = random_below(&study->random, count);
            numbers[dropped] = numbers[--count];
        }
    }
    for (unsigned place = 0; place < MIN(fields->count, most); place++) {
        for (unsigned i = 0; i < count; i++) {
            wanted.number = numbers[i];
            for (enum ending ending = 0; ending < (seen.type == VALUE_STRING ? ENDING_COUNT : 1);
                 ending++) {
                mutant_set(&study->scratch, base->bytes, base->size);
                if (!field_write(&study->scratch, &fields->items[place], &seen, &wanted, ending))
                    continue;
                propose(study, goal->comparison->site, &study->scratch);
                if (!has_written && fields->places <= FEW_PLACES && base == &study->input) {
                    goal->has_field = true;
                    goal->aspect = aspect;
                    goal->field = fields->items[place];
                }
                has_written = true;
            }
        }
    }
    return has_written;
}

void propose_length(struct study *study, const struct comparison *comparison, struct aspect aspect,
                    const struct mutant *base, size_t end, int step)
{
    static const char terminators[] = " \n"; /* and its NUL */
    const struct site *site = study_site(study, comparison);
    struct mutant *candidate = &study->scratch;
    uint64_t numbers[MOST_WANTED];
    struct value seen, other;

    values_of(site, comparison, aspect, &seen, &other);
    for (unsigned i = wanted_numbers(site, &seen, &other, numbers); i--;) {
        uint64_t growth =
            (uint64_t)sign_extended(numbers[i] - seen.number, seen.size) * (uint64_t)step;
        bool shrinks = -growth <= end;
        mutant_set(candidate, base->bytes, base->size);
        if (shrinks)
            mutant_splice(candidate, end + growth, -growth, NULL, 0);
        else if (growth <= MOST_GROWTH && mutant_splice(candidate, end, 0, NULL, growth))
            memset(candidate->bytes + end, end ? candidate->bytes[end - 1] : 0, growth);
        propose(study, comparison->site, candidate);
        for (size_t j = 0; shrinks && !(site->flags & PROBE_ORDERED) && j < sizeof terminators;
             j++) {
            mutant_set(candidate, base->bytes, base->size);
            mutant_splice(candidate, end + growth, 1, &terminators[j], 1);
            propose(study, comparison->site, candidate);
        }
    }
}

/* Series */

static bool make_equal(const struct study *study, const struct goal *goal, struct mutant *input)
{
    struct value seen, other;

    return goal->has_field &&
           values_of(study_site(study, goal->comparison), goal->comparison, goal->aspect, &seen,
                     &other) &&
           field_write(input, &goal->field, &seen, &other, ENDING_KEEP);
}

/* A series ends at the branch that tests its result. */
static bool is_same_series(const struct study *study, const struct comparison *earlier,
                           const struct comparison *later)
{
    const struct site *first = study_site(study, earlier), *second = study_site(study, later);

    return later - earlier <= LARGEST_GAP &&
           (first == second || !first->branch_count ||
            first->branches[0].at.address > second->place.address);
}

/* No branch rewards one of these alone. */
static void propose_together(struct study *study)
{
    struct mutant *candidate = &study->changed;
    const struct goal *last = NULL;
    size_t end = 0;

    for (const struct goal *goal = study->goals; goal < study->goals + study->goal_count; goal++) {
        const struct site *site = study_site(study, goal->comparison);
        if (!goal->has_field || site->kind == COMPARES_ARGUMENTS || site->flags & PROBE_ORDERED)
            continue;
        bool goes_on = last && is_same_series(study, last->comparison, goal->comparison);
        if (!goes_on) {
            mutant_set(candidate, study->input.bytes, study->input.size);
            end = 0;
        }
        end = MAX(end, goal->field.offset + goal->field.size);
        if (make_equal(study, goal, candidate) && goes_on)
            propose(study, goal->comparison->site, candidate);
        /* An inlined strcmp may test the NUL with no comparison. */
        if (!(site->flags & PROBE_DECIDES) && goal->field.size >= 4) {
            mutant_set(&study->scratch, candidate->bytes, candidate->size);
            mutant_put_number(&study->scratch, end, 1, false, 0);
            propose(study, goal->comparison->site, &study->scratch);
        }
        last = site->flags & PROBE_DECIDES ? NULL : goal;
    }
}

struct compare_loop {
    const struct goal *goal;
    struct field field; /* the last that was made equal */
    unsigned hit;       /* and its comparison */
    struct comparison next;
};

/* Runs the input. Returns whether the comparison that was to be made equal is, and notes the first
 * after it that is not; its sizes are 0 if there is none. */
static bool loop_advances(struct study *study, struct compare_loop *loop, struct mutant *input,
                          unsigned hit)
{
    uint32_t number = loop->goal->comparison->site;
    const struct comparison *now =
        checksums_repair(study, input, 0) ? study_find(study, number, hit) : NULL;

    if (!now || !comparison_is_equal(study_site(study, now), now))
        return false;
    loop->hit = hit;
    while ((now = study_find(study, number, ++hit)) &&
           comparison_is_equal(study_site(study, now), now))
        continue;
    loop->next = now ? *now : (struct comparison){0};
    return true;
}

/* The next element lies as far on as the last is long, or as a wide character is. It may be the
 * operand, or have a key added to it or XORed with it. */
static bool extend_loop(struct study *study, struct compare_loop *loop)
{
    const struct site *site = study_site(study, loop->goal->comparison);
    const struct comparison next = loop->next;
    struct mutant *input = &study->changed, *tried = &study->scratch;
    struct value seen, wanted;
    uint64_t last_try = 0;

    values_of(site, &next, loop->goal->aspect, &seen, &wanted);
    size_t size = loop->field.size;
    const struct {
        size_t stride;
        enum relation relation;
    } ways[] = {{size, RELATION_SAME}, {seen.size, RELATION_SAME}, {2, RELATION_SAME},
                {4, RELATION_SAME},    {size, RELATION_BITS},      {size, RELATION_LINEAR}};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        struct field field = loop->field;
        field.offset += (uint32_t)ways[i].stride * (next.hit - loop->hit);
        field.relation = (uint8_t)ways[i].relation;
        field.factor = field.relation == RELATION_LINEAR;
        if (field.relation == RELATION_SAME && ways[i].stride == seen.size)
            field.size = seen.size;
        if (seen.type == VALUE_INTEGER)
            field.number = mutant_number(input, field.offset, field.size, field.form);
        bool is_same = seen.type != VALUE_INTEGER || field_holds(input, &field, seen.number);
        mutant_set(tried, input->bytes, input->size);
        if ((field.relation == RELATION_SAME && !is_same) ||
            !field_write(tried, &field, &seen, &wanted, ENDING_KEEP))
            continue;
        uint64_t hash = XXH3_64bits(tried->bytes, tried->size);
        if (hash != last_try && loop_advances(study, loop, tried, next.hit)) {
            mutant_set(input, tried->bytes, tried->size);
            loop->field = field;
            return true;
        }
        last_try = hash;
    }
    return false;
}

/* A loop that compares an element at a time gives no new edge until all are equal. */
static void follow_loop(struct study *study, const struct goal *goal, unsigned last_run)
{
    struct compare_loop loop = {.goal = goal, .field = goal->field};
    uint32_t site = goal->comparison->site;

    study_clear_budgets(study);
    study->budgets.items[site] = MOST_HITS;
    mutant_set(&study->changed, study->input.bytes, study->input.size);
    if (!make_equal(study, goal, &study->changed) ||
        !loop_advances(study, &loop, &study->changed, goal->comparison->hit))
        return;
    for (bool goes_on = true; goes_on && loop.next.sizes[0];) {
        /* What looks like the last element may be what follows the word. */
        if (!comparison_number(&loop.next, !goal->aspect.side) && loop.hit != goal->comparison->hit)
            propose(study, site, &study->changed);
        goes_on = study->runs < last_run && study_goes_on(study) && extend_loop(study, &loop);
    }
    propose(study, site, &study->changed);
}

static bool may_be_in_loop(const struct study *study, const struct goal *goal)
{
    const struct site *site = study_site(study, goal->comparison);

    return goal->has_field && site->kind == COMPARES_INTEGERS && form_is_binary(goal->field.form) &&
           !(site->flags & PROBE_CONSTANT) &&
           (!(site->flags & PROBE_ORDERED) || site->branch_count > 1);
}

void propose_series(struct study *study)
{
    unsigned start = study->runs;

    propose_together(study);
    for (const struct goal *goal = study->goals + study->goal_count; goal-- > study->goals;) {
        bool is_fresh = goal->is_closed || study->records.items[goal->comparison->site].visits == 1;
        if (may_be_in_loop(study, goal) && study_goes_on(study) &&
            study->runs < start + (is_fresh ? MOST_LOOP_RUNS : LOOP_RUNS_OF_AN_OPEN_SITE))
            follow_loop(study, goal, start + 2 * MOST_LOOP_RUNS);
    }
}
