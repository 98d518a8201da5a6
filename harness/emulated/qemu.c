#include "harness/emulated/emulated.h"
#include "harness/program.h"

#include <errno.h>
#include <string.h>

bool emulated_find_qemu(const char *given, unsigned bits, char path[PATH_MAX], struct error *error)
{
    const char *name = given ? given : bits == 64 ? "qemu-x86_64" : "qemu-i386";
    if (!find_executable(name, path)) {
        if (given)
            return error_set(error, "cannot run --qemu %s: %s", name, strerror(errno));
        return error_set(error,
                         "the emulated source needs %s, which is not in PATH; install it with "
                         "'sudo apt install qemu-user', or give --qemu PATH",
                         name);
    }
    struct program qemu;
    if (program_find(&qemu, path, error) && !qemu.dynamic)
        return error_set(error,
                         "%s is linked statically, so it cannot load ptedge's plugin; give "
                         "--qemu a QEMU built with --enable-plugins and without --static",
                         path);
    return true;
}
