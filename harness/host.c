/* Takes what a source reports, keeps the images up to date, and passes it all to the sink. */
#include "harness/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define LARGEST_VDSO 32768

bool host_open(struct source_host *host, struct error *error)
{
    if (!find_helper("keeper", host->helpers, error))
        return false;
    strrchr(host->helpers, '/')[1] = '\0';
    if (!ARRAY_COVER(host->spaces, 1))
        return error_no_memory(error);
    host->spaces.items[0].image = ptedge_image_new();
    host->module_found = calloc(host->options->modules.count + 1, sizeof *host->module_found);
    return (host->spaces.items[0].image && host->module_found) || error_no_memory(error);
}

void host_forget_entry(struct source_host *host)
{
    for (uint32_t i = 0; i < host->at_entry.count; i++)
        free((char *)host->at_entry.items[i].path);
    host->at_entry.count = 0;
    host->entry_found = false;
}

void host_close(struct source_host *host)
{
    host_forget_entry(host);
    ARRAY_FREE(host->at_entry);
    for (size_t i = 0; i < host->notice_count; i++)
        free(host->notices[i]);
    free(host->module_found);
    for (uint32_t i = 0; i < host->spaces.count; i++)
        ptedge_image_free(host->spaces.items[i].image);
    ARRAY_FREE(host->spaces);
}

void source_trace(struct source_host *host, const struct target_stream *stream, const void *bytes,
                  size_t size)
{
    host->counters->trace_bytes += size;
    if (!host->sink.trace || host->sink_failed)
        return;
    uint64_t start = monotonic_ns();
    struct target_stream with_image = *stream;
    with_image.image = spaces_image(host, stream->pid);
    host->sink_failed |= !host->sink.trace(host->sink.context, &with_image, bytes, size);
    host->counters->sink_ns += monotonic_ns() - start;
}

void source_gap(struct source_host *host, const struct target_stream *stream)
{
    host->lost = true;
    struct target_stream with_image = *stream;
    with_image.image = spaces_last_image(host, stream->pid);
    if (host->sink.gap)
        host->sink.gap(host->sink.context, &with_image);
}

void source_end(struct source_host *host)
{
    if (host->sink.end)
        host->sink.end(host->sink.context);
}

void source_notice(struct source_host *host, const char *text)
{
    if (!host->options->checks_heap) /* or the traced copy has said what matters */
        host_notice(host, text);
}

void host_notice(struct source_host *host, const char *text)
{
    for (size_t i = 0; i < host->notice_count; i++)
        if (strcmp(host->notices[i], text) == 0)
            return;
    if (host->notice_count < MOST_NOTICES && (host->notices[host->notice_count] = strdup(text)))
        host->notice_count++;
}

static bool add_vdso(const struct source_host *host, ptedge_image *image,
                     const struct target_mapping *mapping)
{
    if (mapping->size > LARGEST_VDSO)
        return false;
    uint8_t copy[LARGEST_VDSO];
    char path[32];
    bool like_ours = host->program->bits == 64;
    snprintf(path, sizeof path, "/proc/%d/mem", like_ours ? getpid() : mapping->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = pread(fd, copy, mapping->size,
                         (off_t)(like_ours ? getauxval(AT_SYSINFO_EHDR) : mapping->address));
    close(fd);
    return size > 0 && ptedge_image_add_memory(image, copy, (size_t)size, mapping->address, NULL,
                                               PTEDGE_UNTRACED) == PTEDGE_OK;
}

static bool add_code(const struct source_host *host, ptedge_image *image,
                     const struct target_mapping *mapping)
{
    if (mapping->path[0] == '/')
        return ptedge_image_add_mapping(image, mapping->path, mapping->offset, mapping->size,
                                        mapping->address, NULL,
                                        mapping->traced ? 0 : PTEDGE_UNTRACED) == PTEDGE_OK;
    return strcmp(mapping->path, "[vdso]") == 0 && add_vdso(host, image, mapping);
}

static void tell_of_missing_code(struct source_host *host, const struct target_mapping *mapping)
{
    char text[PATH_MAX + 64];
    if (mapping->path[0] == '\0') {
        source_notice(host, "the target has code in anonymous memory, such as a JIT compiler or "
                            "an unpacker makes, which is not traced");
    } else if (mapping->traced) {
        snprintf(text, sizeof text, "cannot read %s, so its code is not traced", mapping->path);
        source_notice(host, text);
    }
}

static void apply(struct source_host *host, struct target_mapping *mapping)
{
    ptedge_image *image = spaces_image(host, mapping->pid);
    mapping->image = image;
    if (!add_code(host, image, mapping)) {
        ptedge_image_remove(image, mapping->address, mapping->address + mapping->size - 1, NULL);
        tell_of_missing_code(host, mapping);
        mapping->traced = false;
    }
    if (host->sink.mapping)
        host->sink.mapping(host->sink.context, mapping);
}

static void remember(struct source_host *host, struct target_mapping mapping)
{
    if (ARRAY_RESERVE(host->at_entry, 1) && (mapping.path = strdup(mapping.path)))
        host->at_entry.items[host->at_entry.count++] = mapping;
    else
        host->sink_failed = true;
}

bool source_mapping(struct source_host *host, const struct target_mapping *reported)
{
    struct target_mapping mapping = *reported;
    if (mapping.size == 0 || mapping.size > UINT64_MAX - mapping.address)
        return false;
    mapping.traced = mapping.path[0] == '/' && modules_choose(host, mapping.path);
    apply(host, &mapping);
    if (host->starting)
        remember(host, mapping);
    return mapping.traced;
}

uint64_t source_entry_in(struct source_host *host, const struct target_mapping *mapping)
{
    if (!host->starting || host->entry_found || mapping->pid != host->spaces.items[0].pid)
        return 0;
    uint64_t address = place_address_in(host->program, host->entry, mapping);
    host->entry_found = address != 0;
    return address;
}
