#include "report/output/json_stream.h"

#include "report/baseline.h"
#include "report/text.h"

#include <inttypes.h>

static int put_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(text[i], out);
    }
    return 0;
}

static void put_with_flags(FILE *out, json_t *value, size_t flags)
{
    if (json_dump_callback(allocated(value), put_escaped, out,
                           JSON_COMPACT | JSON_ENCODE_ANY | flags))
        out_of_memory();
    json_decref(value);
}

void put_json(FILE *out, json_t *value)
{
    put_with_flags(out, value, 0);
}

void put_members(FILE *out, json_t *object)
{
    putc('{', out);
    put_with_flags(out, object, JSON_EMBED);
}

void put_item(FILE *out, size_t index, json_t *value)
{
    fputs(index ? ",\n" : "\n", out);
    put_json(out, value);
}

json_t *text_value(const char *text)
{
    if (!text)
        return json_null();
    char *printable = printable_copy(text);
    json_t *value = allocated(json_string(printable));
    free(printable);
    return value;
}

json_t *address_value(uint64_t address)
{
    return allocated(json_sprintf("0x%" PRIx64, address));
}

json_t *count_value(uint64_t count)
{
    return allocated(json_integer((json_int_t)count));
}

static json_t *share_value(struct share share)
{
    return json_pack("{so so}", "covered", count_value(share.covered), "total",
                     count_value(share.total));
}

json_t *totals_value(const struct report *report, const struct totals *totals)
{
    return json_pack("{so so so so so* so*}", "functions", share_value(totals->functions), "blocks",
                     share_value(totals->blocks), "instructions", share_value(totals->instructions),
                     "directions", share_value(totals->directions), "gained",
                     report->baseline ? count_value(totals->gained) : NULL, "lost",
                     report->baseline ? count_value(totals->lost) : NULL);
}

json_t *overview_value(const struct report *report)
{
    json_t *inputs = json_pack("{so so so so so}", "total", count_value(report->inputs.count),
                               "crashed", count_value(report->outcomes[OUTCOME_CRASHED]), "hung",
                               count_value(report->outcomes[OUTCOME_HUNG]), "skipped",
                               count_value(report->outcomes[OUTCOME_SKIPPED]), "incomplete",
                               count_value(report->incomplete_inputs));
    return json_pack("{ss si ss so so so so so}", "format", JSON_FORMAT, "version", JSON_VERSION,
                     "ptedge", ptedge_version(), "title", text_value(report->title), "source",
                     text_value(report->source), "baseline", text_value(report->baseline), "inputs",
                     inputs, "totals", totals_value(report, &report->totals));
}

json_t *module_value(const struct report *report, const struct module *module)
{
    return json_pack("{ss so so so so}", "name", module->name, "path", text_value(module->path),
                     "build_id", text_value(module->build_id), "identity",
                     address_value(module->identity), "totals",
                     totals_value(report, &module->totals));
}

void put_notable_inputs(FILE *out, const struct report *report)
{
    static const char *const outcomes[OUTCOME_COUNT] = {"exited", "crashed", "hung", "skipped"};
    size_t written = 0;
    fputs(",\n\"notable_inputs\":[", out);
    for (uint32_t i = 0; i < report->inputs.count; i++) {
        const struct input *input = &report->inputs.items[i];
        if (input->new_blocks || input->outcome != OUTCOME_EXITED || input->incomplete)
            put_item(out, written++,
                     json_pack("{so so so ss sb}", "index", count_value(i), "path",
                               text_value(input->path), "new_blocks",
                               count_value(input->new_blocks), "outcome", outcomes[input->outcome],
                               "incomplete", input->incomplete));
    }
    putc(']', out);
}
