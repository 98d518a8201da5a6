#include "binary/debug_info.h"

#include "base/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_VERSION_WITH_FILE_0 5
#define LAMBDA_NAME "operator()"
#define UNIT_TABLE_ROOM 65536

/* libdwfl keeps pointers to the callbacks and the search path. */
struct dwarf_session {
    Dwfl *dwfl;
    Dwfl_Callbacks callbacks;
    char *search_path;
};

struct unit_reader {
    struct debug_info *info;
    struct binary *binary;
    Dwarf_Die unit;
    const char *directory; /* that the unit was compiled in; may be NULL */
    uint64_t bias;
    struct string_set spellings; /* of source files, as DWARF has them */
    ARRAY(const char *) files;   /* for each spelling */
};

/* One file has one name, however each unit spells it, so that lcov has one record for it. */
static const char *source_file(struct unit_reader *reader, const char *name)
{
    char path[TEXT_SIZE], real[PATH_MAX], printable[TEXT_SIZE];
    bool join = name[0] != '/' && reader->directory && reader->directory[0] == '/';
    snprintf(path, sizeof path, "%s%s%s", join ? reader->directory : "", join ? "/" : "", name);
    uint32_t spelling = string_set_add(&reader->spellings, path);
    if (spelling < reader->files.count)
        return reader->files.items[spelling];
    reader->binary->out_of_memory |= errno == ENOMEM; /* libdw's, which realpath may overwrite */
    struct string_set *files = &reader->info->files;
    uint32_t file = string_set_add(files, PRINTABLE(realpath(path, real) ? real : path, printable));
    if (spelling != NO_INDEX && file != NO_INDEX &&
        ARRAY_PUSH(reader->files, files->strings.items[file]))
        return files->strings.items[file];
    reader->binary->out_of_memory = true;
    return "";
}

static void read_lines(struct unit_reader *reader, Dwarf_Die *unit)
{
    Dwarf_Lines *rows;
    size_t count;
    const char *last_name = NULL, *file = NULL;
    if (dwarf_getsrclines(unit, &rows, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        struct source_line line = {.order = reader->info->lines.count};
        const char *name = dwarf_linesrc(row, NULL, NULL);
        bool ends;
        int number;
        if (!name || dwarf_lineaddr(row, &line.address) != 0 || dwarf_lineno(row, &number) != 0 ||
            dwarf_lineendsequence(row, &ends) != 0 ||
            dwarf_linebeginstatement(row, &line.starts_statement) != 0)
            continue;
        line.address += reader->bias;
        /* The linker leaves the lines of code that it dropped, at addresses near 0. */
        if (!binary_code_at(reader->binary, line.address - ends))
            continue;
        if (name != last_name)
            file = source_file(reader, last_name = name);
        line.file = file;
        line.line = ends || number < 0 ? 0 : (uint32_t)number;
        reader->binary->out_of_memory |= !ARRAY_PUSH(reader->info->lines, line);
    }
}

/* In libdw 0.188, dwarf_decl_file aborts on a split unit, and refuses the file 0 that clang uses.
 */
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Half version;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (!index && version < FIRST_VERSION_WITH_FILE_0) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

/* The file and line that name a function, or NULL. GCC gives a lambda none, so its first is used.
 */
static const char *find_place(struct unit_reader *reader, Dwarf_Die *die, Dwarf_Addr entry,
                              int *line)
{
    const char *name = dwarf_diename(die);
    if (dwarf_decl_line(die, line) == 0)
        return declaring_file(die);
    if (!name || strncmp(name, LAMBDA_NAME, strlen(LAMBDA_NAME)) != 0)
        return NULL;
    Dwarf_Line *row = dwarf_getsrc_die(&reader->unit, entry);
    return dwarf_lineno(row, line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
}

static int read_function(Dwarf_Die *die, void *context)
{
    struct unit_reader *reader = context;
    Dwarf_Attribute attribute;
    Dwarf_Addr entry, base, end;
    int line;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_diename(die);
    if (!name ||
        (dwarf_entrypc(die, &entry) != 0 && dwarf_ranges(die, 0, &base, &entry, &end) <= 0) ||
        !binary_code_at(reader->binary, entry + reader->bias))
        return DWARF_CB_OK;
    const char *file = find_place(reader, die, entry, &line);
    if (!file || line <= 0)
        return DWARF_CB_OK;
    struct source_function function = {{.address = entry + reader->bias,
                                        .file = source_file(reader, file),
                                        .line = (uint32_t)line},
                                       name};
    reader->binary->out_of_memory |= !ARRAY_PUSH(reader->info->functions, function);
    return DWARF_CB_OK;
}

static void read_symbols(Dwfl_Module *module, struct binary *binary)
{
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (!name)
            continue;
        symbol.st_value = address;
        binary_add_symbol(binary, &symbol, name);
    }
    binary_sort(binary);
}

/* At one address, the end of some code comes before the start of the next. */
static int compare_lines(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return !a->line != !b->line ? COMPARE(a->line, b->line) : COMPARE(a->order, b->order);
}

static bool open_session(struct debug_info *info, const char *debug_dir)
{
    char real[PATH_MAX];
    bool has_directory = debug_dir && realpath(debug_dir, real);
    struct dwarf_session *session = info->session = calloc(1, sizeof *session);
    if (!session)
        return false;
    session->search_path = text_format("%s%s:.debug:/usr/lib/debug", has_directory ? real : "",
                                       has_directory ? ":" : "");
    session->callbacks = (Dwfl_Callbacks){.find_debuginfo = dwfl_standard_find_debuginfo,
                                          .section_address = dwfl_offline_section_address,
                                          .debuginfo_path = &session->search_path};
    return session->search_path && (session->dwfl = dwfl_begin(&session->callbacks));
}

/* libdw does not check that it got the memory for a unit's table of abbreviations. */
static bool has_room_for_unit(struct binary *binary)
{
    void *volatile room = malloc(UNIT_TABLE_ROOM);
    binary->out_of_memory |= !room;
    free(room);
    return !binary->out_of_memory;
}

static void read_units(struct debug_info *info, Dwfl_Module *module, struct binary *binary)
{
    struct unit_reader reader = {.info = info, .binary = binary};
    Dwarf *dwarf = dwfl_module_getdwarf(module, &reader.bias);
    Dwarf_Die unit, split;
    uint8_t type;
    for (Dwarf_CU *cu = NULL; dwarf && has_room_for_unit(binary) &&
                              dwarf_get_units(dwarf, cu, &cu, NULL, &type, &unit, &split) == 0;) {
        Dwarf_Attribute attribute;
        if ((type != DW_UT_compile && type != DW_UT_skeleton) || !unit.addr)
            continue;
        reader.unit = unit;
        reader.directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
        read_lines(&reader, &unit);
        if (has_room_for_unit(binary))
            dwarf_getfuncs(split.addr ? &split : &unit, read_function, &reader, 0);
    }
    SORT(info->lines, compare_lines);
    SORT(info->functions, compare_addresses);
    string_set_free(&reader.spellings);
    ARRAY_FREE(reader.files);
}

static bool was_overwritten(const struct elf_file *file)
{
    struct stat now;
    return fstat(file->descriptor, &now) != 0 || now.st_size != file->status.st_size ||
           memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) != 0;
}

bool debug_info_read(struct debug_info *info, struct binary *binary, const char *path,
                     const char *debug_dir, struct error *error)
{
    *info = (struct debug_info){0};
    if (was_overwritten(&binary->file))
        return error_set(error, "'%s' has changed since it ran", path);
    if (!open_session(info, debug_dir))
        return error_no_memory(error);
    /* By now the path may lead to another build. */
    int descriptor = fcntl(binary->file.descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return error_set(error, "cannot read '%s': %s", path, strerror(errno));
    /* libdw fails for lack of memory as it does for damage, which is skipped. */
    errno = 0;
    Dwfl_Module *module = dwfl_report_elf(info->session->dwfl, path, path, descriptor, 0, true);
    dwfl_report_end(info->session->dwfl, NULL, NULL);
    if (!module)
        close(descriptor);
    if (module && errno != ENOMEM)
        read_symbols(module, binary);
    if (module && errno != ENOMEM)
        read_units(info, module, binary);
    return (errno != ENOMEM && !binary->out_of_memory) || error_no_memory(error);
}

void debug_info_free(struct debug_info *info)
{
    ARRAY_FREE(info->lines);
    ARRAY_FREE(info->functions);
    string_set_free(&info->files);
    if (info->session) {
        dwfl_end(info->session->dwfl);
        free(info->session->search_path);
    }
    free(info->session);
}

const struct source_line *debug_info_line(const struct debug_info *info, uint64_t address)
{
    uint32_t i = INDEX_BELOW(info->lines, address);
    return i != NO_INDEX && info->lines.items[i].line ? &info->lines.items[i] : NULL;
}

char *debug_info_place(const struct debug_info *info, uint64_t address, char *text)
{
    const struct source_line *line = debug_info_line(info, address);
    return line && snprintf(text, TEXT_SIZE, "%s:%" PRIu32, basename(line->file), line->line) > 0
               ? text
               : NULL;
}
