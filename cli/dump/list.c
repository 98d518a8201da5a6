#include "cli/dump/list.h"

#include "cli/dump/packet.h"
#include "cli/memory.h"
#include "libdecode/tools.h"

#include <inttypes.h>
#include <stdio.h>

#define NO_TIME "no timing information"

/* What a decoding error makes unknown. */
struct dump_tracking {
    struct trace_clock *clock;
    struct clock_reading time;
    uint64_t last_ip, shown_tsc;
    double shown_rate;
    bool has_ip;
};

struct dump_listing {
    unsigned flags;
    struct ptedge_config config;
    struct sideband *sideband;
    uint64_t offset;
    struct ptedge_packet packet;
    struct packet_text text;
    struct dump_tracking tracking;
};

void dump_fault(uint64_t offset, const char *what, const char *why)
{
    printf("[%" PRIx64 ": %s: %s]\n", offset, what, why);
}

static void check_clock(const struct dump_listing *listing, const char *what,
                        enum clock_fault fault)
{
    static const char *const texts[] = {[CLOCK_UNCONFIGURED] = "bad configuration",
                                        [CLOCK_UNCALIBRATED] = "no calibration",
                                        [CLOCK_STRAY_TMA] = "unexpected packet context",
                                        [CLOCK_ZERO_CBR] = "unknown packet"};

    if (fault != CLOCK_FINE)
        dump_fault(listing->offset, what, texts[fault]);
}

static bool concerns_time(enum ptedge_packet_type type)
{
    return type >= PTEDGE_PACKET_CBR && type <= PTEDGE_PACKET_CYC;
}

static void note_unavailable(struct dump_listing *listing, const char *label, const char *what,
                             const char *why)
{
    dump_fault(listing->offset, what, why);
    packet_note(&listing->text, label, "<unavailable>");
}

static void note_last_ip(struct dump_listing *listing)
{
    struct dump_tracking *tracking = &listing->tracking;

    if (listing->packet.ip.form != PTEDGE_IP_SUPPRESSED) {
        tracking->last_ip = packet_expand_ip(&listing->packet, tracking->last_ip);
        tracking->has_ip = true;
        packet_note(&listing->text, "ip", "%016" PRIx64, tracking->last_ip);
    } else if (tracking->has_ip) {
        packet_note(&listing->text, "ip", "<suppressed>");
    } else {
        note_unavailable(listing, "ip", "error tracking last-ip",
                         ptedge_status_text(PTEDGE_ERROR_NO_IP));
    }
}

static void note_time(struct dump_listing *listing)
{
    uint64_t now = listing->tracking.time.tsc, before = listing->tracking.shown_tsc;

    if (!listing->tracking.time.has_tsc && !(listing->flags & DUMP_NO_WALL_CLOCK)) {
        note_unavailable(listing, "tsc", "error printing time", NO_TIME);
        return;
    }
    if (!(listing->flags & DUMP_TIME_DELTA))
        packet_note(&listing->text, "tsc", "%016" PRIx64, now);
    else if (now >= before)
        packet_note(&listing->text, "tsc", "+%" PRIx64, now - before);
    else
        packet_note(&listing->text, "tsc", "-%" PRIx64, before - now);
    listing->tracking.shown_tsc = now;
}

static void note_calibration(struct dump_listing *listing)
{
    double rate = listing->tracking.time.ticks_per_cycle;

    if (!listing->tracking.time.has_rate) {
        note_unavailable(listing, "fcr", "error printing time", NO_TIME);
        return;
    }
    if (listing->flags & DUMP_TIME_DELTA)
        packet_note(&listing->text, "fcr", "%+.3f", rate - listing->tracking.shown_rate);
    else
        packet_note(&listing->text, "fcr", "%.3f", rate);
    listing->tracking.shown_rate = rate;
}

static void track_time(struct dump_listing *listing)
{
    struct clock_reading *time = &listing->tracking.time;
    enum ptedge_packet_type type = listing->packet.type;
    bool calibrates = !(listing->flags & DUMP_NO_CALIBRATION);

    if (calibrates && type == PTEDGE_PACKET_CYC && !time->has_rate)
        dump_fault(listing->offset, "calibration error", NO_TIME);
    *time = clock_read(listing->tracking.clock, &listing->config, &listing->packet, calibrates);
    check_clock(listing, "error calibrating time", time->calibration_fault);
    check_clock(listing, "error updating time", time->time_fault);
    if (!concerns_time(type))
        return;
    if (listing->flags & DUMP_CALIBRATION && type != PTEDGE_PACKET_TMA && type != PTEDGE_PACKET_CYC)
        note_calibration(listing);
    if (listing->flags & DUMP_TIME && type != PTEDGE_PACKET_CBR)
        note_time(listing);
    sideband_list_until(listing->sideband, time->tsc);
}

static void print_line(const struct dump_listing *listing, const uint8_t *bytes)
{
    const struct packet_text *text = &listing->text;

    if (!(listing->flags & DUMP_NO_OFFSET))
        printf("%016" PRIx64 "  ", listing->offset);
    if (listing->flags & DUMP_RAW) {
        for (size_t i = 0; i < listing->packet.size; i++)
            printf("%02x", bytes[i]);
        printf("%*s", 2 * (PTEDGE_PACKET_MAX_SIZE + 1 - listing->packet.size), "");
    }
    if (text->note_label)
        printf("%-*s %-25s %-5s%s\n", *text->payload ? 10 : 0, text->name, text->payload,
               text->note_label, text->note);
    else if (*text->payload)
        printf("%-10s %s\n", text->name, text->payload);
    else
        puts(text->name);
}

static void list_packet(struct dump_listing *listing, const uint8_t *bytes)
{
    static const char *const modes[2][2] = {{"16-bit", "32-bit"}, {"64-bit", "unknown"}};
    const struct ptedge_packet *packet = &listing->packet;
    enum ptedge_packet_type type = packet->type;
    unsigned flags = listing->flags;

    if ((type == PTEDGE_PACKET_PAD && flags & DUMP_NO_PAD) ||
        (type == PTEDGE_PACKET_CYC && flags & DUMP_NO_CYC))
        return;
    packet_describe(packet, &listing->text);
    if (type == PTEDGE_PACKET_PSB)
        listing->tracking.last_ip = 0;
    if (flags & DUMP_LAST_IP && type >= PTEDGE_PACKET_TIP && type <= PTEDGE_PACKET_FUP)
        note_last_ip(listing);
    if (flags & DUMP_EXEC_MODE && type == PTEDGE_PACKET_MODE_EXEC)
        packet_note(&listing->text, "em", "%s", modes[packet->exec.cs_l][packet->exec.cs_d]);
    if (flags & DUMP_TRACK_TIME)
        track_time(listing);
    if (!(flags & DUMP_QUIET) && !(flags & DUMP_NO_TIMING && concerns_time(type)))
        print_line(listing, bytes);
}

bool dump_list(struct trace_parts *parts, unsigned flags)
{
    const struct ptedge_part *part = parts->part;
    struct dump_listing listing = {
        .flags = flags, .config = parts->input.config, .sideband = parts->sideband};
    ptedge_packets *packets = ptedge_packets_new(part->bytes, part->size, &listing.config);
    bool found = false;

    if (!packets || !(listing.tracking.clock = clock_new()))
        out_of_memory();
    listing.config.keep_calibration = (flags & DUMP_KEEP_CALIBRATION) != 0;
    enum ptedge_status status = flags & DUMP_NO_SYNC || part->starts_at_packet
                                    ? ptedge_packets_seek(packets, 0)
                                    : ptedge_packets_sync(packets, PTEDGE_SYNC_FORWARD, 0);
    while (status == PTEDGE_OK && !ferror_unlocked(stdout)) {
        listing.offset = ptedge_packets_offset(packets);
        recording_release(parts->input.recording, listing.offset);
        status = ptedge_packets_next(packets, &listing.packet);
        if (status == PTEDGE_OK) {
            list_packet(&listing, part->bytes + listing.offset);
            found = true;
        } else if (status != PTEDGE_END) {
            dump_fault(listing.offset, "error decoding packet", ptedge_status_text(status));
            free(listing.tracking.clock);
            listing.tracking = (struct dump_tracking){.clock = allocated(clock_new())};
            status = ptedge_packets_sync(packets, PTEDGE_SYNC_FORWARD, 0);
        }
    }
    free(listing.tracking.clock);
    ptedge_packets_free(packets);
    return found;
}
