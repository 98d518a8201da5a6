/* Bugs as text for the terminal. */
#include "report/triage/triage.h"

#include <inttypes.h>
#include <string.h>

#define LONGEST_NAME 70
#define FRAMES_SHOWN 24
#define HARMLESS_SHOWN 5
#define REGISTERS_IN_LINE 4

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void write_name(const char *name, FILE *out)
{
    int length = (int)strnlen(name, LONGEST_NAME);

    while ((name[length] & 0xc0) == 0x80) /* not inside a character */
        length--;
    fprintf(out, "%.*s%s", length, name, name[length] ? "..." : "");
}

/* Such as "parse  demo+0x1234  demo.c:12". */
static void write_frame(const struct frame *frame, FILE *out)
{
    char text[TEXT_SIZE];
    bool has_name = frame_function(frame, text);

    if (has_name)
        write_name(text, out);
    if (frame_place(frame, text))
        fprintf(out, "%s%s", has_name ? "  " : "", text);
    if (frame_source(frame, text))
        fprintf(out, "  %s", text);
}

static void write_frames(const char *heading, const frame_list *frames, FILE *out)
{
    uint32_t round_end = 0, span = 0, repeats = 0;

    if (frames->count)
        fprintf(out, "\n%s\n", heading);
    for (uint32_t i = 0; i < frames->count && i < FRAMES_SHOWN; i++) {
        const struct frame *frame = &frames->items[i];
        fputs("  ", out);
        write_frame(frame, out);
        fputs(frame->is_entry ? "  (by a tail call)\n" : "\n", out);
        if (frame->span) {
            span = frame->span;
            repeats = frame->repeats;
            round_end = i + span;
        }
        if (round_end == i + 1 && span == 1)
            fprintf(out, "  (that frame %" PRIu32 " times)\n", repeats);
        else if (round_end == i + 1)
            fprintf(out, "  (those %" PRIu32 " frames %" PRIu32 " times)\n", span, repeats);
    }
    if (frames->count > FRAMES_SHOWN)
        fputs("  ...\n", out);
}

static void write_registers(const struct account *account, FILE *out)
{
    unsigned count = account->register_count;

    fputs(count ? "\nregisters\n" : "", out);
    for (unsigned i = 0; count && i <= count; i++)
        fprintf(out, "  %-3s %0*" PRIx64 "%s", account_register_name(account, i), (int)count,
                account->registers[i], i == count || (i + 1) % REGISTERS_IN_LINE == 0 ? "\n" : "");
}

static void write_alone(const struct account *account, FILE *out)
{
    static const char *const verdicts[] = {
        [REPEAT_UNTRIED] = "not tried: ",
        [REPEAT_YES] = "yes: with no ptedge, it ",
        [REPEAT_NO] = "no: with no ptedge, it ",
        [REPEAT_HIDDEN] = "unknown, as the program hides it: with no ptedge, it ",
    };
    char text[TEXT_SIZE];

    fprintf(out, "repeats  %s%s\n", verdicts[account->alone],
            PRINTABLE(account->alone_ending, text));
}

static void write_facts(const struct account *account, const char *command, FILE *out)
{
    const struct kind_facts *kind = kind_facts(account->kind);
    char text[TEXT_SIZE];

    fprintf(out, "bug      %016" PRIx64 ", %s\n", account->id, kind->name);
    fprintf(out, "severity %s: %s\n", severity_name(kind->severity), kind->reason);
    if (account->message[0])
        fprintf(out, "message  %s\n", PRINTABLE(account->message, text));
    if (account->instruction[0])
        fprintf(out, "%-9s%s\n", account->kind == BUG_HANG ? "loop" : "fault",
                account->instruction);
    if (account->has_address)
        fprintf(out, "address  0x%" PRIx64 "\n", account->address);
    write_alone(account, out);
    if (command)
        fprintf(out, "debug    %s\n", command);
}

static void write_state(const struct account *account, FILE *out)
{
    write_frames(account->is_partial ? "call stack, whose start was lost" : "call stack",
                 &account->frames, out);
    write_frames("allocated at", &account->allocated, out);
    write_frames("freed at", &account->freed, out);
    write_registers(account, out);
}

void account_write(const struct account *account, const char *command, FILE *out)
{
    write_facts(account, command, out);
    write_state(account, out);
}

static void write_bucket(const struct triage *triage, const struct bucket *bucket, FILE *out)
{
    char text[TEXT_SIZE];

    fputs("\n--------\n", out);
    write_facts(&bucket->account, bucket->command, out);
    fprintf(out, "outcome  %s\n", bucket->account.ending);
    fprintf(out, "input    %s", PRINTABLE(triage->inputs.items[bucket->example].path, text));
    if (bucket->inputs.count > 1)
        fprintf(out, ", and %" PRIu32 " more", bucket->inputs.count - 1);
    putc('\n', out);
    if (bucket->minimal)
        fprintf(out, "minimal  %s, %zu byte%s%s\n", PRINTABLE(bucket->minimal, text),
                bucket->minimal_size, plural(bucket->minimal_size),
                bucket->may_be_smaller ? "; the time ran out, so it may get smaller yet" : "");
    write_state(&bucket->account, out);
}

void triage_write_accounts(const struct triage *triage, FILE *out)
{
    for (uint32_t i = 0; i < triage->buckets.count; i++)
        write_bucket(triage, &triage->buckets.items[i], out);
}

static void write_line(const struct bucket *bucket, int width, FILE *out)
{
    const struct account *account = &bucket->account;
    const struct kind_facts *kind = kind_facts(account->kind);

    fprintf(out, "%016" PRIx64 "  %-8s  %-*s  %6" PRIu32 "  ", account->id,
            severity_name(kind->severity), width, kind->name, bucket->inputs.count);
    if (account->frames.count)
        write_frame(&account->frames.items[account->own_frame], out);
    else if (account->allocated.count)
        write_frame(&account->allocated.items[account->allocated.count > 1], out);
    putc('\n', out);
}

static void write_harmless(const struct triage *triage, FILE *out)
{
    uint32_t count = 0;
    char text[TEXT_SIZE];

    for (uint32_t i = 0; i < triage->inputs.count; i++)
        if (triage->inputs.items[i].outcome == TRIAGE_HARMLESS && count++ < HARMLESS_SHOWN)
            fprintf(out, "%s  %s\n", count == 1 ? "\nThese ended normally:\n" : "",
                    PRINTABLE(triage->inputs.items[i].path, text));
    if (count > HARMLESS_SHOWN)
        fprintf(out, "  and %" PRIu32 " more\n", count - HARMLESS_SHOWN);
}

void triage_write_list(const struct triage *triage, FILE *out)
{
    uint32_t count = triage->buckets.count;
    int width = (int)strlen("kind");

    fprintf(out, "%" PRIu32 " bug%s in %" PRIu32 " input%s\n", count, plural(count),
            triage->inputs.count, plural(triage->inputs.count));
    for (uint32_t i = 0; i < count; i++) {
        int length = (int)strlen(kind_facts(triage->buckets.items[i].account.kind)->name);
        width = length > width ? length : width;
    }
    if (count)
        fprintf(out, "\n%-16s  severity  %-*s  inputs  where\n", "id", width, "kind");
    for (uint32_t i = 0; i < count; i++)
        write_line(&triage->buckets.items[i], width, out);
    write_harmless(triage, out);
}
