/* Finds the field behind each goal. A value that the input has in few places needs no run. For the
 * others, a span of the input gets other bytes: a goal that then compares the new ones is located,
 * one that stays the same does not depend on the span, and for the rest it is halved. */
#include "feedback/solver/spelling.h"
#include "feedback/solver/study.h"

#include <ctype.h>
#include <sys/param.h>

#define MOST_GUESSES 4
/* An operand that depends on so many separate spans is computed, and has no field. */
#define SOURCES_OF_COMPUTED 4
#define TAIL_SIZE 64

/* The runs that a study may spend here: some for each goal, and more if its value is hard to guess.
 */
#define FEWEST_TRIALS 8
#define MOST_TRIALS 200
#define TRIALS_OF_A_HARD_GOAL 12
#define MOST_LATER_TRIALS 24 /* with each other filling */
#define LARGEST_TO_COMPLEMENT 256

/* A goal that changed is nearly found, and one that was not reached may not depend on the input. */
#define WORTH_OF_CHANGED 32

#define LONGEST_TOKEN 255

enum filling {
    FILL_ALIKE,
    FILL_COMPLEMENT, /* which changes what any mask leaves */
    FILL_NUMBERS,    /* with spaces between */
    FILL_DIGITS,
};

/* What a trial did to a goal. 0 if the goal does not depend on its span. */
enum effect {
    EFFECT_CHANGED = 1 << 0, /* its first operand; the next bit is for the second */
    EFFECT_LOST = 1 << 2,
};

struct part {
    struct span span;
    uint8_t effects[MOST_GOALS];
};

struct search {
    struct study *study;
    enum filling filling;
    unsigned part_count;
    struct part parts[MOST_TRIALS + 2];
};

/* Goes through a comparison's aspects. Start with `{0}`, and stop once it is false. */
struct aspects {
    unsigned next;
    struct aspect aspect;
    struct value seen, other;
};

static bool next_aspect(const struct study *study, const struct goal *goal, struct aspects *aspects)
{
    while (aspects->next < 2 * VIEW_COUNT) {
        aspects->aspect = (struct aspect){aspects->next % 2, (uint8_t)(aspects->next / 2)};
        aspects->next++;
        if (values_of(study_site(study, goal->comparison), goal->comparison, aspects->aspect,
                      &aspects->seen, &aspects->other))
            return true;
    }
    return false;
}

/* One that takes as much room as any that is wanted. */
static struct value widest_wanted(const struct study *study, const struct goal *goal,
                                  const struct aspects *aspects)
{
    struct value wanted = aspects->other;

    if (study_site(study, goal->comparison)->kind == COMPARES_BITS)
        wanted.number |= aspects->seen.number;
    return wanted;
}

static bool is_hard_to_guess(const struct value *value)
{
    if (value->type >= VALUE_BYTES)
        return value->size > 2 && value->bytes[0] | value->bytes[1] | value->bytes[2];
    return (uint64_t)sign_extended(value->number, value->size) + 0x100 >= 0x200 &&
           !powerof2(value->number);
}

/* With no run. Returns how much a goal that is left deserves trials. */
static unsigned locate_by_value(struct study *study, struct goal *goal)
{
    bool is_hard = false;

    for (struct aspects at = {0}; next_aspect(study, goal, &at);) {
        struct value wanted = widest_wanted(study, goal, &at);
        struct fields fields = {0};
        is_hard |= goal->is_closed && is_hard_to_guess(&wanted);
        if (!is_hard_to_guess(&at.seen))
            continue;
        fields_find(&study->input, whole_of(&study->input), &at.seen, &wanted, &fields);
        if (fields.count && fields.places <= FEW_PLACES) {
            propose_fields(study, goal, at.aspect, &study->input, &fields, MOST_FIELDS / 2);
            /* If it comes up again, that may have been chance. */
            goal->is_located =
                !goal->is_closed || study->records.items[goal->comparison->site].visits == 1;
        }
    }
    return goal->is_located ? 0 : is_hard ? TRIALS_OF_A_HARD_GOAL : 1;
}

/* Trials */

static bool run_trial(struct search *search, struct span span)
{
    struct study *study = search->study;
    struct mutant *changed = &study->changed;

    mutant_set(changed, study->input.bytes, study->input.size);
    if (!mutant_splice(changed, span.start, span.end - span.start, NULL, span.end - span.start))
        return false;
    for (size_t i = span.start, digits = 0; i < span.end; i++) {
        if (search->filling == FILL_ALIKE) {
            changed->bytes[i] =
                byte_like(i < study->input.size ? changed->bytes[i] : 'x', &study->random);
        } else if (search->filling == FILL_COMPLEMENT) {
            changed->bytes[i] ^= UINT8_MAX;
        } else {
            digits = search->filling == FILL_NUMBERS && digits > 3 + random_below(&study->random, 3)
                         ? 0
                         : digits + 1;
            changed->bytes[i] = digits ? (uint8_t)('1' + random_below(&study->random, 9)) : ' ';
        }
    }
    for (unsigned i = 0; i < study->goal_count; i++)
        study->goals[i].latest = NULL;
    if (!checksums_repair(study, changed, 0))
        return false;
    for (const struct comparison *now = study->trial.items;
         now < study->trial.items + study->trial.count; now++) {
        const struct site_record *record = &study->records.items[now->site];
        for (unsigned i = record->last_study == study->number ? record->last_goal : 0; i;
             i = study->goals[i - 1].earlier_goal)
            if (study->goals[i - 1].comparison->hit == now->hit)
                study->goals[i - 1].latest = now;
    }
    return true;
}

/* Keeps the fields that have changed with the operand, and held its old value. */
static void keep_explaining(const struct search *search, const struct value *seen,
                            struct fields *fields)
{
    const struct study *study = search->study;
    unsigned kept = 0;

    for (const struct field *field = fields->items; field < fields->items + fields->count;
         field++) {
        bool explains =
            search->filling >= FILL_NUMBERS
                ? field->form >= FORM_DECIMAL
                : !form_is_binary(field->form) || field_holds(&study->input, field, seen->number);
        if (explains)
            fields->items[kept++] = *field;
    }
    if (fields->count < MOST_FIELDS)
        fields->places = MIN(fields->places, kept);
    fields->count = kept;
}

/* The operand may count the input's bytes, or those of a string that the span has made longer. */
static bool explain_by_length(struct study *study, const struct goal *goal, struct span span,
                              const struct aspects *at, const struct value *now)
{
    int64_t growth = sign_extended(now->number - at->seen.number, now->size);

    if (span.start == study->input.size && (growth == TAIL_SIZE || growth == -TAIL_SIZE)) {
        propose_length(study, goal->comparison, at->aspect, &study->input, span.start,
                       (int)(growth / TAIL_SIZE));
        return true;
    }
    if (goal->is_closed && !goal->sources[at->aspect.side] && !at->seen.number &&
        at->other.number && now->number <= span.end - span.start)
        propose_length(study, goal->latest, at->aspect, &study->changed, span.end, 1);
    return false;
}

/* Returns whether that has located the goal. */
static bool explain_change(struct search *search, struct goal *goal, struct span span,
                           const struct aspects *at, const struct value *now)
{
    struct study *study = search->study;
    const struct mutant *inputs[] = {&study->input, &study->changed};
    struct value wanted = widest_wanted(study, goal, at);
    struct fields fields = {0};

    if (now->type == VALUE_INTEGER && explain_by_length(study, goal, span, at, now))
        return false;
    fields_find(&study->changed, span, now, &wanted, &fields);
    keep_explaining(search, &at->seen, &fields);
    if (!fields.count && search->filling < FILL_NUMBERS) {
        fields.places = 0;
        fields_derive(inputs, span, (const struct value[]){at->seen, *now}, &wanted, &fields);
    }
    if ((fields.places > FEW_PLACES && span.end - span.start > 1) ||
        !propose_fields(study, goal, at->aspect, inputs[search->filling >= FILL_NUMBERS], &fields,
                        MOST_FIELDS / 2) ||
        (now->type >= VALUE_BYTES && fields.items[0].weight < 2))
        return false;
    /* A few bits can fit by chance, and a series needs the one right field of each comparison. */
    bool stands_alone =
        (~study_site(study, goal->comparison)->flags & (PROBE_CONSTANT | PROBE_DECIDES)) == 0;
    return span.end - span.start <= 2 ||
           (fields.items[0].relation == RELATION_SAME ? stands_alone || fields.places == 1
                                                      : fields.items[0].weight >= SURE_WEIGHT);
}

static uint8_t judge_goal(struct search *search, struct goal *goal, struct span span)
{
    const struct site *site = study_site(search->study, goal->comparison);
    unsigned effects = 0;

    if (!goal->latest)
        return EFFECT_LOST;
    for (struct aspects at = {0}; next_aspect(search->study, goal, &at);) {
        struct value now, other;
        if (!values_of(site, goal->latest, at.aspect, &now, &other) || values_equal(&now, &at.seen))
            continue;
        effects |= (unsigned)EFFECT_CHANGED << at.aspect.side;
        goal->is_located |= explain_change(search, goal, span, &at, &now);
    }
    for (unsigned side = 0; side < 2; side++) {
        struct span *last = &goal->last_source[side];
        if (!(effects & (unsigned)EFFECT_CHANGED << side))
            continue;
        if ((span.start < last->start || span.end > last->end) &&
            goal->sources[side] < SOURCES_OF_COMPUTED)
            goal->sources[side]++;
        *last = span;
    }
    return (uint8_t)effects;
}

/* Of knowing more about a part with these effects. What a computed value is compared with is likely
 * a field, as a checksum is, so it is looked for with all care. */
static unsigned worth_to(const struct study *study, const struct goal *goal, unsigned effects)
{
    unsigned computed = (goal->sources[0] == SOURCES_OF_COMPUTED ? EFFECT_CHANGED : 0) |
                        (goal->sources[1] == SOURCES_OF_COMPUTED ? EFFECT_CHANGED << 1 : 0);

    if (goal->is_located || !effects)
        return 0;
    if (effects != EFFECT_LOST)
        return effects & ~computed ? WORTH_OF_CHANGED : 0;
    if (!computed || !goal->is_closed)
        return 1;
    const struct site *site = study_site(study, goal->comparison);
    return site->flags & (PROBE_CONSTANT | PROBE_ORDERED) ? 1 : WORTH_OF_CHANGED;
}

static void try_part(struct search *search, struct part *part)
{
    struct study *study = search->study;

    study_clear_budgets(study);
    for (unsigned i = 0; i < study->goal_count; i++) {
        const struct comparison *comparison = study->goals[i].comparison;
        uint8_t *budget = &study->budgets.items[comparison->site];
        if (part->effects[i] && !study->goals[i].is_located && *budget <= comparison->hit)
            *budget = comparison->hit + 1;
    }
    bool has_run = run_trial(search, part->span);
    for (unsigned i = 0; i < study->goal_count; i++)
        if (part->effects[i] && !study->goals[i].is_located)
            part->effects[i] = has_run ? judge_goal(search, &study->goals[i], part->span) : 0;
}

/* Only worths of `least` and more count. */
static struct part *best_part(struct search *search, unsigned least)
{
    struct part *best = NULL;
    uint64_t most = 0;

    for (struct part *part = search->parts; part < search->parts + search->part_count; part++) {
        uint64_t worth = 0;
        for (unsigned i = 0; i < search->study->goal_count; i++) {
            unsigned own = part->effects[i]
                               ? worth_to(search->study, &search->study->goals[i], part->effects[i])
                               : 0;
            worth += own < least ? 0 : own;
        }
        worth *= part->span.end - part->span.start - 1;
        if (worth > most) {
            most = worth;
            best = part;
        }
    }
    return best;
}

/* `whole` says which goals take part. After so many trials, only those that have changed do. */
static void search_parts(struct search *search, struct part whole, unsigned trials,
                         unsigned most_trials)
{
    struct study *study = search->study;

    search->part_count = whole.span.end != 0;
    search->parts[0] = whole;
    if (search->part_count)
        try_part(search, search->parts);
    for (unsigned made = 2; made <= most_trials && study_goes_on(study); made += 2) {
        struct part *part = best_part(search, made <= trials ? 1 : WORTH_OF_CHANGED);
        if (!part)
            break;
        struct part *upper = &search->parts[search->part_count++];
        size_t size = part->span.end - part->span.start;
        /* At a power of two, as fields are mostly aligned. */
        size_t half = (size_t)1 << (63 - __builtin_clzll(size * 2 / 3));
        *upper = *part;
        part->span.end = upper->span.start = part->span.start + half;
        try_part(search, part);
        try_part(search, upper);
    }
}

/* Guesses */

/* In the parts that the trials have not ruled out. */
static void guess_fields(struct search *search, unsigned number)
{
    struct study *study = search->study;
    struct goal *goal = &study->goals[number];
    unsigned first = random_below(&study->random, search->part_count);

    for (struct aspects at = {0}; next_aspect(study, goal, &at);) {
        struct value wanted = widest_wanted(study, goal, &at);
        struct fields fields = {0};
        for (unsigned i = 0; i < search->part_count && fields.places < 4 * MOST_FIELDS; i++) {
            const struct part *part = &search->parts[(first + i) % search->part_count];
            if (worth_to(study, goal, part->effects[number]))
                fields_find(&study->input, part->span, &at.seen, &wanted, &fields);
        }
        bool is_plain = !is_hard_to_guess(&at.seen) && !is_hard_to_guess(&wanted);
        if (!is_plain || fields.places <= MOST_FIELDS)
            propose_fields(study, goal, at.aspect, &study->input, &fields,
                           is_plain ? MOST_GUESSES : 2 * MOST_GUESSES);
    }
}

static int is_word_character(int byte)
{
    return isalnum(byte) || byte == '_';
}

/* The operand may be the length of a word, of a line, or of the end of either. */
static void guess_lengths(struct study *study, const struct goal *goal)
{
    static int (*const kinds[])(int) = {is_word_character, isgraph, isprint};
    const struct mutant *input = &study->input;
    struct aspects at = {0};
    unsigned guesses = 0;

    if (!goal->is_closed || study_site(study, goal->comparison)->kind != COMPARES_INTEGERS)
        return;
    while (next_aspect(study, goal, &at)) {
        if (at.seen.number < 2 || at.seen.number > LONGEST_TOKEN || !at.other.number)
            continue;
        for (size_t kind = 0; kind < 4; kind++) {
            for (size_t end = 0, length = 0; end <= input->size && guesses < MOST_GUESSES; end++) {
                if (end < input->size && kinds[MIN(kind, 2)](input->bytes[end])) {
                    length++;
                    continue;
                }
                if (kind < 3 ? length == at.seen.number : length > at.seen.number && !guesses) {
                    propose_length(study, goal->comparison, at.aspect, input, end, 1);
                    guesses++;
                }
                length = 0;
            }
        }
    }
}

/* Text that is no number reads as 0, as by atoi, and other such text gives no sign of that. */
static bool may_want(const struct study *study, const struct goal *goal, enum filling filling)
{
    const struct site *site = study_site(study, goal->comparison);

    if (goal->is_located || !goal->is_closed || site->kind == COMPARES_BITS)
        return false;
    if (filling == FILL_COMPLEMENT)
        return site->kind == COMPARES_INTEGERS && site->flags & PROBE_CONSTANT &&
               comparison_number(goal->comparison, 1) && study->input.size <= LARGEST_TO_COMPLEMENT;
    if (site_compares_numbers(site) != (filling == FILL_NUMBERS))
        return false;
    for (struct aspects at = {0}; next_aspect(study, goal, &at);)
        if (is_hard_to_guess(&at.other) &&
            (goal->sources[at.aspect.side] || !is_hard_to_guess(&at.seen)))
            return true;
    return false;
}

static void search_with(struct search *search, enum filling filling)
{
    struct part whole = {.span = whole_of(&search->study->input)};
    unsigned trials = 0;

    for (unsigned i = 0; i < search->study->goal_count; i++) {
        struct goal *goal = &search->study->goals[i];
        if (!may_want(search->study, goal, filling))
            continue;
        goal->sources[0] = goal->sources[1] = 0;
        whole.effects[i] = EFFECT_LOST;
        trials += TRIALS_OF_A_HARD_GOAL;
    }
    search->filling = filling;
    if (trials)
        search_parts(search, whole, trials, MOST_LATER_TRIALS);
}

void locate_goals(struct study *study)
{
    struct search search = {.study = study};
    struct part whole = {.span = whole_of(&study->input)};
    unsigned trials = 0;

    for (unsigned i = 0; i < study->goal_count; i++) {
        unsigned deserved = locate_by_value(study, &study->goals[i]);
        whole.effects[i] = deserved ? EFFECT_LOST : 0;
        trials += deserved;
    }
    if (!trials)
        return;
    struct part tail = whole;
    tail.span = (struct span){whole.span.end, whole.span.end + TAIL_SIZE};
    try_part(&search, &tail);
    search_parts(&search, whole, FEWEST_TRIALS + trials, MOST_TRIALS);
    for (unsigned i = 0; i < study->goal_count; i++) {
        if (!study->goals[i].is_located) {
            guess_fields(&search, i);
            guess_lengths(study, &study->goals[i]);
        }
    }
    for (enum filling filling = FILL_COMPLEMENT; filling <= FILL_DIGITS; filling++)
        search_with(&search, filling);
}
