/* A checksum is a field that the program compares with a value which it has computed from other
 * bytes. It is repaired by running the input, and writing what was computed into the field. So any
 * function will do, and the input is then right for the unchanged program. */
#include "feedback/solver/study.h"

/* Of one input; each takes a run. */
#define MOST_REPAIRS 16
#define TRIES_FOR_A_FIELD 10

#define TESTS_OF_A_SITE 3
#define TESTS_OF_A_STUDY 6
#define FLIPS_OF_A_TEST 16

/* A copy of one byte, as in another letter case, depends on only one. */
#define ENOUGH_FLIPS 2

bool checksums_were_met(const struct study *study)
{
    for (uint32_t i = 0; i < study->trial.count; i++)
        if (study->records.items[study->trial.items[i].site].is_checksum)
            return true;
    return false;
}

struct repair {
    struct comparison comparison;
    struct checksum checksum;
    struct value stored, computed;
};

/* In the last trial. */
static bool find_wrong(const struct study *study, struct repair *repair)
{
    for (uint32_t i = 0; study->knows_checksums && i < study->trial.count; i++) {
        const struct comparison *comparison = &study->trial.items[i];
        const struct site_record *record = &study->records.items[comparison->site];
        if (record->is_checksum &&
            values_of(study_site(study, comparison), comparison, record->checksum.aspect,
                      &repair->stored, &repair->computed) &&
            !values_equal(&repair->stored, &repair->computed)) {
            repair->comparison = *comparison;
            repair->checksum = record->checksum;
            return true;
        }
    }
    return false;
}

/* Returns how many fields of the checksum's form overlap the span and hold the value, and one. */
static unsigned find_stored(const struct mutant *input, struct span span,
                            const struct repair *repair, const struct value *stored,
                            struct field *found)
{
    struct fields fields = {0};
    unsigned count = 0;

    fields_find(input, span, stored, &repair->computed, &fields);
    for (const struct field *field = fields.items; field < fields.items + fields.count; field++)
        if (field->form == repair->checksum.form && !count++)
            *found = *field;
    return count;
}

/* The input has the stored value in several places. What leads the program to the field mostly lies
 * before it, so look for a point after which random bytes change that value and little else. */
static bool search_for_field(struct study *study, const struct mutant *input,
                             const struct repair *repair, struct field *found)
{
    struct mutant *marked = &study->marked;
    size_t low = 0, high = input->size;

    for (unsigned tries = 0; tries < TRIES_FOR_A_FIELD && low < high; tries++) {
        struct span span = {(low + high) / 2, high};
        struct value stored, computed;
        mutant_set(marked, input->bytes, input->size);
        for (size_t i = span.start; i < span.end; i++)
            marked->bytes[i] = byte_like(marked->bytes[i], &study->random);
        const struct comparison *now =
            study_run(study, marked, 0)
                ? study_find(study, repair->comparison.site, repair->comparison.hit)
                : NULL;
        bool is_reached = now && values_of(study_site(study, now), now, repair->checksum.aspect,
                                           &stored, &computed);
        if (is_reached && values_equal(&stored, &repair->stored))
            high = span.start;
        else if (is_reached && find_stored(marked, span, repair, &stored, found) == 1)
            return true;
        else
            low = span.start + 1;
    }
    return false;
}

bool checksums_repair(struct study *study, struct mutant *input, uint8_t others)
{
    struct repair repair;
    uint64_t last_name = UINT64_MAX;

    for (unsigned repairs = 0; study_run(study, input, others); repairs++) {
        if (repairs == MOST_REPAIRS || !find_wrong(study, &repair))
            return true;
        uint64_t name = (uint64_t)repair.comparison.site << 8 | repair.comparison.hit;
        struct field field;
        unsigned places = find_stored(input, whole_of(input), &repair, &repair.stored, &field);
        if (!places || name == last_name)
            return true;
        last_name = name;
        /* If this fails, the next run restores the readings and ends the loop. */
        if (places == 1 || search_for_field(study, input, &repair, &field))
            field_write(input, &field, &repair.stored, &repair.computed, ENDING_KEEP);
    }
    return false;
}

/* Discovery */

struct suspect {
    const struct comparison *comparison;
    uint8_t view;
    struct value value;
    struct fields fields;
};

/* The bytes that it covers lie mostly just before or after it, or at the end. One more byte shows a
 * field that holds a length. */
static size_t place_to_flip(struct study *study, const struct suspect *suspect, unsigned flip)
{
    const struct field *field = &suspect->fields.items[flip % suspect->fields.count];
    size_t size = study->input.size, before = field->offset, after = before + field->size;
    const size_t places[] = {before - 1, after,    size - 1, before - 3 - flip,
                             after + 6,  size - 2, size};

    return flip < sizeof places / sizeof *places ? places[flip]
                                                 : random_below(&study->random, size);
}

/* Whether the change at this offset gave one operand a new value that is no copy. */
static bool is_computed(struct study *study, const struct suspect *suspect, size_t offset,
                        struct aspect *aspect, struct value *computed)
{
    const struct comparison *now =
        study_find(study, suspect->comparison->site, suspect->comparison->hit);

    for (uint8_t side = 0; now && side < 2; side++) {
        struct fields copies = {0};
        struct value stored;
        *aspect = (struct aspect){side, suspect->view};
        if (!values_of(study_site(study, now), now, *aspect, &stored, computed) ||
            !values_equal(&stored, &suspect->value) || values_equal(&stored, computed))
            continue;
        fields_find(&study->changed, (struct span){offset, offset + 1}, computed, computed,
                    &copies);
        return !copies.count;
    }
    return false;
}

/* Writes the computed value into each field that may be the one, until the comparison passes. */
static bool confirm(struct study *study, const struct suspect *suspect, struct aspect aspect,
                    const struct value *computed)
{
    uint32_t site = suspect->comparison->site;
    struct fields fields = {0};

    fields_find(&study->changed, whole_of(&study->changed), &suspect->value, computed, &fields);
    for (unsigned i = 0; i < fields.count; i++) {
        const struct field *field = &fields.items[i];
        struct value stored, still_computed;
        mutant_set(&study->scratch, study->changed.bytes, study->changed.size);
        if (!field_write(&study->scratch, field, &suspect->value, computed, ENDING_KEEP) ||
            !checksums_repair(study, &study->scratch, 0))
            continue;
        const struct comparison *now = study_find(study, site, suspect->comparison->hit);
        if (now && values_of(study_site(study, now), now, aspect, &stored, &still_computed) &&
            values_equal(&stored, computed) && values_equal(&still_computed, computed)) {
            study->records.items[site].checksum = (struct checksum){aspect, field->form};
            return true;
        }
    }
    return false;
}

static bool is_checksum(struct study *study, const struct suspect *suspect)
{
    struct mutant *changed = &study->changed;
    size_t first_offset = SIZE_MAX;
    unsigned influences = 0, next_to_first = FLIPS_OF_A_TEST;

    for (unsigned flip = 0; flip < FLIPS_OF_A_TEST && study_goes_on(study); flip++) {
        size_t offset =
            flip == next_to_first ? first_offset ^ 1 : place_to_flip(study, suspect, flip);
        struct value computed;
        struct aspect aspect;
        if (offset > study->input.size || offset == first_offset)
            continue;
        mutant_set(changed, study->input.bytes, study->input.size);
        mutant_put_number(changed, offset, 1, false, mutant_number(changed, offset, 1, false) ^ 1);
        if (!checksums_repair(study, changed, 0) ||
            !is_computed(study, suspect, offset, &aspect, &computed))
            continue;
        first_offset = offset;
        next_to_first = flip + 1;
        influences += offset == study->input.size ? ENOUGH_FLIPS : 1;
        if (influences >= ENOUGH_FLIPS)
            return confirm(study, suspect, aspect, &computed);
    }
    return false;
}

/* A guard fails only once, where a search or a loop does so until it ends. */
static bool is_suspect(const struct study *study, struct suspect *suspect)
{
    const struct site *site = study_site(study, suspect->comparison);
    const struct site_record *record = &study->records.items[suspect->comparison->site];
    struct value other;

    if (record->has_failed || record->is_checksum || record->checksum_tests == TESTS_OF_A_SITE ||
        site->kind == COMPARES_BITS || site->kind == COMPARES_FLOATS ||
        site->flags & (PROBE_CONSTANT | PROBE_ORDERED))
        return false;
    for (suspect->view = 0;
         !values_of(site, suspect->comparison, (struct aspect){.view = suspect->view},
                    &suspect->value, &other);)
        if (++suspect->view == VIEW_COUNT)
            return false;
    if (!values_equal(&suspect->value, &other) || (site_compares_numbers(site) && !other.number))
        return false;
    suspect->fields = (struct fields){0};
    fields_find(&study->input, whole_of(&study->input), &suspect->value, &other, &suspect->fields);
    return suspect->fields.count && suspect->fields.places <= MOST_FIELDS;
}

void checksums_discover(struct study *study)
{
    unsigned tests = 0;

    for (uint32_t i = 0; i < study->baseline.count && tests < TESTS_OF_A_STUDY; i++) {
        struct suspect suspect;
        suspect.comparison = &study->baseline.items[i];
        if (suspect.comparison->hit >= TESTS_OF_A_SITE || !is_suspect(study, &suspect))
            continue;
        uint32_t site = suspect.comparison->site;
        tests++;
        study_clear_budgets(study);
        study->budgets.items[site] = MOST_HITS;
        study->records.items[site].checksum_tests++;
        if (is_checksum(study, &suspect))
            study->records.items[site].is_checksum = study->knows_checksums = study->is_guarded =
                true;
    }
}
