#include "harness/program.h"

#include "binary/elf_file.h"
#include "harness/source.h"

#include <errno.h>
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

static bool inspect(struct program *program, const char *name, struct error *error)
{
    struct elf_file file;
    struct program_kind kind = {0};
    if (!realpath(program->as_found, program->path))
        return error_set(error, "cannot find '%s': %s", name, strerror(errno));
    bool usable = elf_file_open(&file, program->path, name, error) &&
                  elf_file_kind(&file, name, &kind, error);
    elf_file_close(&file);
    program->bits = kind.bits;
    program->dynamic = kind.dynamic;
    program->takes_agent = kind.starts_through_glibc;
    memcpy(program->loader, kind.interpreter, sizeof program->loader);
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
    struct stat status;
    if (errno == EACCES)
        return error_set(error,
                         stat(program->as_found, &status) == 0
                             ? "'%s' is not executable; chmod +x makes it so"
                             : "cannot reach '%s': the working directory, or another folder on the "
                               "way to it, may not be searched",
                         name);
    if (strchr(name, '/'))
        return error_set(error, "cannot run '%s': %s", name, strerror(errno));
    if (access(name, F_OK) == 0)
        return error_set(error, "'%s' is not in PATH; write './%s' for the file here", name, name);
    return error_set(error, "cannot find '%s' in PATH; give the program's path", name);
}

bool program_find_or_script(struct program *program, const char *name, struct error *error)
{
    char script[PATH_MAX], line[256] = "", interpreter[256];
    FILE *file = find_executable(name, script) ? fopen(script, "re") : NULL;
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    if (sscanf(line, "#! %255[^ \t\n]", interpreter) != 1)
        return program_find(program, name, error);
    if (!program_find(program, interpreter, error))
        return false;
    memcpy(program->as_found, script, sizeof script);
    return true;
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

/* Each place that can panic in the standard library names its source under this folder. */
bool program_is_rust(const struct program *program)
{
    static const char folder[] = "/rustc/";
    struct elf_file file;
    if (!elf_file_open(&file, program->path, "", &(struct error){0}))
        return false;
    bool found = elf_file_holds(&file, folder, strlen(folder)) ||
                 elf_file_holds(&file, "RUST_BACKTRACE", strlen("RUST_BACKTRACE"));
    elf_file_close(&file);
    return found;
}

bool file_has_symbol(const char *path, const char *name, bool defined)
{
    struct elf_file file;
    if (!elf_file_open(&file, path, "", &(struct error){0}))
        return false;
    bool found = elf_file_find_symbol(&file, name, defined, &(uint64_t){0});
    elf_file_close(&file);
    return found;
}
