#include "harness/program.h"

#include "harness/source.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool make_absolute(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX] = "";
    if (name[0] != '/' && !getcwd(folder, sizeof folder))
        return false;
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s%s%s", folder, folder[0] ? "/" : "", name) < PATH_MAX;
}

bool find_executable(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return make_absolute(name, path) && is_executable(path);
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin"; *at;) {
        int length = (int)strcspn(at, ":");
        char candidate[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%.*s/%s", length ? length : 1, length ? at : ".",
                 name);
        if (is_executable(candidate))
            return make_absolute(candidate, path);
        at += length + (at[length] == ':');
    }
    errno = ENOENT;
    return false;
}

bool find_helper(const char *name, char path[PATH_MAX], struct error *error)
{
    char own[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) > 0)
        *strrchr(own, '/') = '\0';
    /* Beside the command; beside a test; installed, for a program that only links our code. */
    const char *const places[][2] = {{getenv("PTEDGE_HELPERS"), ""},
                                     {own, "/../" PTEDGE_HELPER_DIR},
                                     {own, "/../../" PTEDGE_HELPER_DIR},
                                     {"/usr/local/", PTEDGE_HELPER_DIR},
                                     {"/usr/", PTEDGE_HELPER_DIR}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char candidate[PATH_MAX];
        if (places[i][0] &&
            snprintf(candidate, sizeof candidate, "%s%s/%s", places[i][0], places[i][1], name) <
                PATH_MAX &&
            realpath(candidate, path))
            return true;
    }
    return error_set(
        error, "ptedge's file '%s' is not in %s/../" PTEDGE_HELPER_DIR "; %s", name, own,
        strstr(name, "32") ? "32-bit targets need a ptedge built with gcc-multilib installed"
                           : "install ptedge again, or set PTEDGE_HELPERS to the file's folder");
}

struct elf_file {
    int fd;
    Elf *elf;
};

static struct elf_file open_elf(const char *path)
{
    elf_version(EV_CURRENT);
    struct elf_file file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.fd >= 0)
        file.elf = elf_begin(file.fd, ELF_C_READ, NULL);
    return file;
}

static void close_elf(struct elf_file file)
{
    elf_end(file.elf);
    if (file.fd >= 0)
        close(file.fd);
}

/* The next program header of this type, from `*index` on. */
static bool next_segment(Elf *elf, uint32_t type, int *index, GElf_Phdr *segment)
{
    while (gelf_getphdr(elf, (*index)++, segment))
        if (segment->p_type == type)
            return true;
    return false;
}

static bool segment_holds(Elf *elf, const GElf_Phdr *segment, const char *text, size_t size)
{
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, size);
}

/* Searches the segments, as a stripped program may have no section headers to find imports by. */
static bool starts_through_glibc(Elf *elf, const GElf_Phdr *interpreter)
{
    static const char loader[] = "ld-linux", import[] = "__libc_start_main";
    if (!segment_holds(elf, interpreter, loader, strlen(loader)))
        return false;
    GElf_Phdr segment;
    for (int index = 0; next_segment(elf, PT_LOAD, &index, &segment);)
        if (segment_holds(elf, &segment, import, sizeof import))
            return true;
    return false;
}

static bool is_cut_short(struct elf_file file)
{
    GElf_Phdr segment;
    uint64_t size = (uint64_t)lseek(file.fd, 0, SEEK_END);
    bool loads = false;
    for (int index = 0; next_segment(file.elf, PT_LOAD, &index, &segment); loads = true)
        if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
            return true;
    return !loads;
}

static bool describe(struct program *program, const char *name, struct elf_file file,
                     struct error *error)
{
    char magic[2];
    GElf_Ehdr header;
    if (file.fd < 0)
        return error_set(error, "cannot read '%s': %s", name, strerror(errno));
    if (pread(file.fd, magic, 2, 0) == 2 && memcmp(magic, "#!", 2) == 0)
        return error_set(error,
                         "'%s' is a script; give the program that it starts, or its interpreter "
                         "with the script as an argument",
                         name);
    if (!file.elf || !gelf_getehdr(file.elf, &header))
        return error_set(error, "'%s' is not an ELF file; ptedge runs x86 Linux programs", name);

    program->bits = gelf_getclass(file.elf) == ELFCLASS64 ? 64 : 32;
    if (header.e_machine != (program->bits == 64 ? EM_X86_64 : EM_386))
        return error_set(error,
                         "'%s' is for another CPU (ELF machine %u, %u-bit); ptedge runs only "
                         "x86-64 and i386 programs",
                         name, header.e_machine, program->bits);
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return error_set(error, "'%s' is neither a program nor a shared library", name);
    if (is_cut_short(file))
        return error_set(error, "'%s' is cut short or damaged; copy it again", name);

    GElf_Phdr interpreter;
    program->dynamic = next_segment(file.elf, PT_INTERP, &(int){0}, &interpreter);
    program->takes_agent = program->dynamic && starts_through_glibc(file.elf, &interpreter);
    if (program->dynamic && interpreter.p_filesz < sizeof program->loader &&
        pread(file.fd, program->loader, interpreter.p_filesz, (off_t)interpreter.p_offset) < 0)
        program->loader[0] = '\0';
    return true;
}

static bool inspect(struct program *program, const char *name, struct error *error)
{
    memset(program->loader, 0, sizeof program->loader);
    if (!realpath(program->as_found, program->path))
        return error_set(error, "cannot find '%s': %s", name, strerror(errno));
    struct elf_file file = open_elf(program->path);
    bool usable = describe(program, name, file, error);
    close_elf(file);
    return usable;
}

static bool is_library(const struct program *program)
{
    const char *suffix = strstr(strrchr(program->path, '/'), ".so");
    return !program->dynamic && suffix && (suffix[3] == '\0' || suffix[3] == '.');
}

bool program_find(struct program *program, const char *name, struct error *error)
{
    if (find_executable(name, program->as_found)) {
        if (!inspect(program, name, error))
            return false;
        if (is_library(program) && !strstr(program->path, "/ld-"))
            return error_set(error, "'%s' is a library; use --library and --function", name);
        return true;
    }
    if (errno == EACCES)
        return error_set(error, "'%s' is not executable; chmod +x makes it so", name);
    if (strchr(name, '/'))
        return error_set(error, "cannot run '%s': %s", name, strerror(errno));
    if (access(name, F_OK) == 0)
        return error_set(error, "'%s' is not in PATH; write './%s' for the file here", name, name);
    return error_set(error, "cannot find '%s' in PATH; give the program's path", name);
}

bool program_find_library(struct program *program, const char *name, struct error *error)
{
    if (!make_absolute(name, program->as_found) || access(program->as_found, F_OK) != 0)
        return error_set(error, "cannot find the library '%s': %s; give its path", name,
                         strerror(errno));
    if (!inspect(program, name, error))
        return false;
    program->takes_agent = true;
    return true;
}

static bool find_symbol(Elf *elf, const char *name, uint64_t *address)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
            const char *text = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (text && symbol.st_shndx != SHN_UNDEF && strcmp(text, name) == 0) {
                *address = symbol.st_value;
                return true;
            }
        }
    }
    return false;
}

/* Without 0x it needs a digit, or "add" and "face" would be addresses. */
static bool read_address(const char *text, uint64_t *address)
{
    char *end;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)text[0]) && *end == '\0' && strpbrk(text, "0123456789");
}

static bool is_code(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;
    for (int index = 0; next_segment(elf, PT_LOAD, &index, &segment);)
        if ((segment.p_flags & PF_X) && address - segment.p_vaddr < segment.p_filesz)
            return true;
    return false;
}

bool program_find_entry(const struct program *program, const char *entry, char *resolved,
                        size_t size, struct error *error)
{
    struct elf_file file = open_elf(program->path);
    uint64_t address;
    bool located = find_symbol(file.elf, entry, &address) || read_address(entry, &address);
    bool in_code = located && is_code(file.elf, address);
    close_elf(file);

    if (located && !in_code)
        return error_set(error,
                         "--entry %s is not in the code of '%s'; give the address as 'objdump "
                         "-d' shows it, without a disassembler's image base",
                         entry, program->path);
    if (located)
        snprintf(resolved, size, "@%" PRIx64, address);
    else if ((size_t)snprintf(resolved, size, "%s", entry) >= size)
        return error_set(error, "the --entry symbol is too long; give its address");
    return true;
}
