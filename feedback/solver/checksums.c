/* A checksum is a field that the program compares with a value which it has computed from other
 * bytes. It is repaired by running the input, and writing what was computed into the field. So any
 * function will do, and the input is then right for the unchanged program. */
#include "base/sorted.h"
#include "feedback/solver/study.h"

#include <sys/param.h>

/* Of one input; each takes a run. */
#define MOST_REPAIRS 16
#define MOST_PLACES 3

#define TESTS_OF_A_SITE 3
#define TESTS_OF_A_STUDY 6
#define FLIPS_OF_A_TEST 8

/* A copy of one byte, as in another letter case, depends on only one. */
#define ENOUGH_FLIPS 2

static bool is_wrong(const struct study *study, const struct comparison *comparison)
{
    const struct site_record *record = &study->records.items[comparison->site];
    struct value stored, computed;

    return record->is_checksum &&
           values_of(study_site(study, comparison), comparison, record->checksum.aspect, &stored,
                     &computed) &&
           !values_equal(&stored, &computed);
}

bool checksums_were_met(const struct study *study)
{
    for (uint32_t i = 0; i < study->trial.count; i++)
        if (study->records.items[study->trial.items[i].site].is_checksum)
            return true;
    return false;
}

static size_t distance(size_t one, size_t other)
{
    return MAX(one, other) - MIN(one, other);
}

/* Of the fields that hold the stored value, the one that is `rank` in nearness to the usual place.
 */
static bool find_field(const struct mutant *input, const struct checksum *checksum,
                       const struct value *stored, const struct value *computed, unsigned rank,
                       struct field *found)
{
    size_t usual[] = {checksum->offset, input->size - MIN(input->size, checksum->from_end)};
    struct {
        uint64_t distance;
        struct field field;
    } ranked[3 * MOST_FIELDS];
    size_t count = 0;

    for (size_t i = 0; i < 3; i++) {
        struct fields fields = {0};
        fields_find(input, i < 2 ? (struct span){usual[i], usual[i] + 1} : whole_of(input), stored,
                    computed, &fields);
        for (const struct field *field = fields.items; field < fields.items + fields.count;
             field++) {
            bool is_new = field->form == checksum->form;
            for (size_t j = 0; j < count; j++)
                is_new &= ranked[j].field.offset != field->offset;
            ranked[count].distance =
                MIN(distance(field->offset, usual[0]), distance(field->offset, usual[1]));
            ranked[count].field = *field;
            count += is_new;
        }
    }
    qsort(ranked, count, sizeof *ranked, compare_addresses);
    if (rank < count)
        *found = ranked[rank].field;
    return rank < count;
}

bool checksums_repair(struct study *study, struct mutant *input, uint8_t others)
{
    struct value stored = {0}, computed, still_stored;
    uint8_t replaced[4 * LARGEST_OPERAND];
    uint64_t last_wrong = UINT64_MAX;
    struct field field = {0};
    size_t size = 0;

    for (unsigned repairs = 0, rank = 0; study_run(study, input, others); repairs++) {
        const struct comparison *wrong = study->trial.items, *end = wrong + study->trial.count;
        while (study->knows_checksums && wrong < end && !is_wrong(study, wrong))
            wrong++;
        if (!study->knows_checksums || wrong == end || repairs == MOST_REPAIRS)
            return true;

        const struct checksum *checksum = &study->records.items[wrong->site].checksum;
        uint64_t name = (uint64_t)wrong->site << 8 | wrong->hit;
        struct value computed_now;
        values_of(study_site(study, wrong), wrong, checksum->aspect, &still_stored, &computed_now);
        if (name == last_wrong) { /* that was not its field */
            mutant_splice(input, field.offset, field.size + input->size - size, replaced,
                          field.size);
            rank++;
        } else {
            stored = still_stored;
            computed = computed_now;
            rank = 0;
        }
        last_wrong = name;
        if (rank == MOST_PLACES || !find_field(input, checksum, &stored, &computed, rank, &field))
            return !rank || study_run(study, input, others);
        size = input->size;
        memcpy(replaced, input->bytes + field.offset, field.size);
        if (!field_write(input, &field, &stored, &computed, ENDING_KEEP))
            return !rank || study_run(study, input, others);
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
    for (unsigned i = 0; i < MIN(fields.count, 2 * MOST_PLACES); i++) {
        const struct field *field = &fields.items[i];
        struct value stored, still_computed;
        mutant_set(&study->scratch, study->changed.bytes, study->changed.size);
        if (!field_write(&study->scratch, field, &suspect->value, computed, ENDING_KEEP) ||
            !checksums_repair(study, &study->scratch, 0))
            continue;
        const struct comparison *now = study_find(study, site, suspect->comparison->hit);
        if (now && values_of(study_site(study, now), now, aspect, &stored, &still_computed) &&
            values_equal(&stored, computed) && values_equal(&still_computed, computed)) {
            study->records.items[site].checksum =
                (struct checksum){aspect, field->form, field->offset,
                                  (uint32_t)(study->changed.size - field->offset)};
            return true;
        }
    }
    return false;
}

static bool is_checksum(struct study *study, const struct suspect *suspect)
{
    struct mutant *changed = &study->changed;
    size_t first_offset = SIZE_MAX;
    unsigned influences = 0;

    for (unsigned flip = 0; flip < FLIPS_OF_A_TEST && study_goes_on(study); flip++) {
        size_t offset = place_to_flip(study, suspect, flip);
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
        influences += offset == study->input.size ? ENOUGH_FLIPS : 1;
        if (influences >= ENOUGH_FLIPS)
            return confirm(study, suspect, aspect, &computed);
    }
    return false;
}

/* A guard passes each time, where a search or a loop does not. */
static bool is_suspect(const struct study *study, struct suspect *suspect)
{
    const struct site *site = study_site(study, suspect->comparison);
    const struct site_record *record = &study->records.items[suspect->comparison->site];
    struct value other;

    if (!record->is_due || record->has_failed || record->is_checksum ||
        record->checksum_tests == TESTS_OF_A_SITE || site->kind == COMPARES_BITS ||
        site->kind == COMPARES_FLOATS || site->flags & (PROBE_CONSTANT | PROBE_ORDERED))
        return false;
    suspect->view = 0;
    while (!values_of(site, suspect->comparison, (struct aspect){.view = suspect->view},
                      &suspect->value, &other))
        suspect->view++;
    if (site_compares_numbers(site) && !suspect->value.number)
        return false;
    suspect->fields = (struct fields){0};
    fields_find(&study->input, whole_of(&study->input), &suspect->value, &other, &suspect->fields);
    return suspect->fields.count && suspect->fields.places <= MOST_PLACES + 1;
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
