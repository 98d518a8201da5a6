/* Bugs as JSON. docs/triage.md defines it. */
#include "report/output/json_writer.h"
#include "report/triage/frames.h"
#include "report/triage/triage.h"

#include <inttypes.h>

#define TRIAGE_FORMAT "ptedge-triage"
#define TRIAGE_VERSION 1

static void write_frame(struct json_writer *json, const struct frame *frame)
{
    const struct code_file *file = frame->place.file;
    char text[TEXT_SIZE];

    json->starts_line = true;
    json_open(json, NULL, '{');
    json_text(json, "function", frame_function(frame, text));
    json_text(json, "module", file ? basename(file->path) : NULL);
    if (file)
        json_address(json, "identity", file->identity);
    if (file || frame->place.address)
        json_address(json, "address", frame->place.address);
    else
        json_text(json, "address", NULL);
    json_text(json, "source", frame_source(frame, text));
    json_flag(json, "own", frame_is_own(frame));
    if (frame->is_entry)
        json_flag(json, "tail_call", true);
    if (frame->span) {
        json_count(json, "span", frame->span);
        json_count(json, "repeats", frame->repeats);
    }
    json_close(json, '}');
}

static void write_frames(struct json_writer *json, const char *key, const frame_list *frames)
{
    json->starts_line = true;
    json_open(json, key, '[');
    for (uint32_t i = 0; i < frames->count; i++)
        write_frame(json, &frames->items[i]);
    json_close(json, ']');
}

static void write_account(struct json_writer *json, const struct account *account)
{
    const struct kind_facts *kind = kind_facts(account->kind);
    char id[17];

    sprintf(id, "%016" PRIx64, account->id);
    json_text(json, "id", id);
    json_text(json, "kind", kind->name);
    json_text(json, "severity", severity_name(kind->severity));
    json_text(json, "reason", kind->reason);
    json_text(json, "outcome", account->ending);
    json_text(json, "message", account->message[0] ? account->message : NULL);
    json_text(json, "instruction", account->instruction[0] ? account->instruction : NULL);
    if (account->has_address)
        json_address(json, "address", account->address);
    else
        json_text(json, "address", NULL);
    if (account->alone == REPEAT_YES || account->alone == REPEAT_NO)
        json_flag(json, "repeats_alone", account->alone == REPEAT_YES);
    else
        json_text(json, "repeats_alone", NULL);
    json_text(json, "outcome_alone", account->alone ? account->alone_ending : NULL);
    json->starts_line = true;
    json_open(json, "registers", '{');
    for (unsigned i = 0; account->register_count && i <= account->register_count; i++)
        json_address(json, account_register_name(account, i), account->registers[i]);
    json_close(json, '}');
    write_frames(json, "frames", &account->frames);
    if (account->is_from_heap_check) {
        write_frames(json, "allocated", &account->allocated);
        write_frames(json, "freed", &account->freed);
    }
}

static void write_bucket(struct json_writer *json, const struct triage *triage,
                         const struct bucket *bucket)
{
    json->starts_line = true;
    json_open(json, NULL, '{');
    write_account(json, &bucket->account);
    json->starts_line = true;
    json_text(json, "gdb", bucket->command);
    json_text(json, "example", triage->inputs.items[bucket->example].path);
    if (bucket->minimal)
        json_text(json, "minimal", bucket->minimal);
    json->starts_line = true;
    json_open(json, "inputs", '[');
    for (uint32_t i = 0; i < bucket->inputs.count; i++)
        json_text(json, NULL, triage->inputs.items[bucket->inputs.items[i]].path);
    json_close(json, ']');
    json_close(json, '}');
}

void json_buckets(struct json_writer *json, const struct triage *triage)
{
    json_open(json, "buckets", '[');
    for (uint32_t i = 0; i < triage->buckets.count; i++)
        write_bucket(json, triage, &triage->buckets.items[i]);
    json_close(json, ']');
}

static void write_inputs(struct json_writer *json, const char *key, const struct triage *triage,
                         unsigned outcome)
{
    json->starts_line = true;
    json_open(json, key, '[');
    for (uint32_t i = 0; i < triage->inputs.count; i++)
        if (triage->inputs.items[i].outcome == outcome)
            json_text(json, NULL, triage->inputs.items[i].path);
    json_close(json, ']');
}

bool triage_write_json(const struct triage *triage, FILE *out, struct error *error)
{
    struct json_writer json;

    if (!json_start(&json, out, error))
        return false;
    json_open(&json, NULL, '{');
    json_text(&json, "format", TRIAGE_FORMAT);
    json_count(&json, "version", TRIAGE_VERSION);
    json_text(&json, "ptedge", ptedge_version());
    json_buckets(&json, triage);
    write_inputs(&json, "ended_normally", triage, TRIAGE_HARMLESS);
    write_inputs(&json, "skipped", triage, TRIAGE_SKIPPED);
    json_close(&json, '}');
    putc('\n', out);
    return json_finish(&json, error);
}
