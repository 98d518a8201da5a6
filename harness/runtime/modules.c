#include "harness/runtime/modules.h"

#include "harness/runtime/channel.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/exits.h"
#include "harness/runtime/links.h"
#include "harness/runtime/trace.h"

#include <sys/stat.h>

#define MOST_MODULES 8192
#define MOST_REGIONS 65536
#define COARSEST_FILE_TIME 2 /* seconds */

struct mapped_file {
    struct module_key {
        uint64_t start, end, origin, device, inode;
        struct timespec changed;
    } key;
    const char *path;
    uint8_t answer; /* enum mapping_answer */
    bool is_reported;
    bool was_new; /* so the file may have changed again with no change of its time */
};

static struct mapped_file modules[MOST_MODULES];
static uint32_t module_count = MODULE_VDSO + 1;
static uint64_t regions[MOST_REGIONS];
uint32_t region_count;

static char paths[MOST_MODULES * 256], *paths_end = paths;
static bool some_are_covered;

/* ptedge is about to have other code there. Returns whether it had a file's. */
static bool forget_modules(uint64_t start, uint64_t end)
{
    bool found = false;
    for (uint32_t i = 0; i < module_count; i++) {
        if (modules[i].is_reported && modules[i].key.start < end && start < modules[i].key.end) {
            modules[i].is_reported = false;
            found = some_are_covered = true;
        }
    }
    return found;
}

static void report_module(struct mapped_file *module, uint64_t start, uint64_t end)
{
    struct thread *thread = this_thread();
    struct request *request = trace_request(thread);

    put_text(request->text, module->path);
    request->address = start;
    request->size = end - start;
    request->offset = start - module->key.origin;
    trace_ask(thread, REQUEST_MAPPING);
    forget_modules(start, end);
    links_forget_reports(start, end, NULL);
    module->answer = (uint8_t)request->answer;
    module->is_reported = true;
    if (request->entry)
        entry_set(request->entry);
    exits_add(request->exits);
}

static uint32_t add_module(const struct module_key *key, int descriptor)
{
    if (module_count == MOST_MODULES || paths + sizeof paths - paths_end < PATH_MAX)
        return 0;
    struct timespec now = {0};
    SYSCALL(clock_gettime, CLOCK_REALTIME, &now);
    bool is_new = (uint64_t)(now.tv_sec - key->changed.tv_sec) <= COARSEST_FILE_TIME;
    modules[module_count] = (struct mapped_file){.key = *key, .path = paths_end, .was_new = is_new};
    descriptor_path(descriptor, paths_end);
    paths_end += strlen(paths_end) + 1;
    return module_count++;
}

bool modules_are_crowded(void)
{
    return module_count > MOST_MODULES / 2 || (size_t)(paths_end - paths) > sizeof paths / 2;
}

uint32_t module_of_file(int descriptor, const struct mapping *mapping)
{
    struct stat file = {0};
    if (runtime.in_place || SYSCALL(fstat, descriptor, &file) != 0 || !S_ISREG(file.st_mode))
        return 0;
    struct module_key key = {mapping->start, mapping->end, mapping->origin,
                             file.st_dev,    file.st_ino,  file.st_ctim};
    uint32_t number = module_count - 1;
    while (number && (modules[number].key.start != key.start ||
                      memcmp(&modules[number].key, &key, sizeof key) != 0))
        number--;
    if ((!number || modules[number].was_new) && !(number = add_module(&key, descriptor)))
        return 0;
    if (!modules[number].is_reported)
        report_module(&modules[number], key.start, key.end);
    return modules[number].answer == MAPPING_UNREADABLE ? 0 : number;
}

void modules_refresh(void)
{
    if (!some_are_covered)
        return;
    FOR_MAPPINGS (mapping, 0, UINT64_MAX) {
        struct mapped_file *module = &modules[mapping->module];
        if (mapping->module <= MODULE_VDSO || module->is_reported)
            continue;
        FOR_MAPPINGS (piece, mapping->start, module->key.end)
            if (piece->module == mapping->module)
                report_module(module, piece->start, piece->end);
    }
    some_are_covered = false;
}

bool module_is_chosen(uint32_t module)
{
    return module ? modules[module].answer == MAPPING_TRACED
                  : (runtime.flags & RUNTIME_TRACE_GENERATED) != 0;
}

bool module_is_traced(uint32_t module)
{
    return !(runtime.flags & (RUNTIME_IN_PLACE | RUNTIME_PROBE)) && module_is_chosen(module);
}

uint64_t module_place(uint32_t module, uint64_t address)
{
    const struct module_key *key = &modules[module].key;
    return ((key->inode ^ key->device << 20) << 32) + (address - key->origin);
}

uint32_t region_number(uint64_t origin)
{
    for (uint32_t number = region_count; number; number--)
        if (regions[number - 1] == origin)
            return number;
    region_count += region_count < MOST_REGIONS;
    regions[region_count - 1] = origin;
    return region_count;
}

void regions_forget(uint32_t count)
{
    FOR_MAPPINGS (mapping, 0, region_count > count ? UINT64_MAX : 0) {
        if (!(mapping->protection & PROT_EXEC) || mapping->module)
            continue;
        for (uint32_t i = count; i < region_count; i++)
            if (regions[i] == mapping->origin)
                links_revoke(mapping->start, mapping->end);
    }
    region_count = count;
}

void module_report_block(struct translated_block *block)
{
    if (block->is_reported)
        return;
    struct thread *thread = this_thread();
    struct request *request = trace_request(thread);
    uint64_t end = block->address + block->size;

    bool covers_file = forget_modules(block->address, end);
    request->replaces =
        links_forget_reports(block->address, end, block) || covers_file || block->scope.module;
    request->arrival = thread->tracing ? 2 * IP_PACKET_SIZE + 1 : 0;
    /* What ran since the last packet has to be decoded with the old bytes. */
    if (request->replaces)
        trace_interrupt(thread);
    request->address = block->address;
    request->size = block->size;
    request->offset = block->address - block->scope.start;
    request->generated = block->scope.region;
    memcpy(request->bytes, block_bytes(block), block->size);
    trace_ask(thread, REQUEST_CODE);
    links_note_report(block);
}
