#include "harness/hardware/launching.h"

#include "harness/native/native.h"
#include "harness/runtime/shared.h"

#include <sys/prctl.h>

static bool prepare(struct root_command *command, struct error *error)
{
    return command->serves ? runtime_prepare(command, RUNTIME_IN_PLACE, error)
                           : preload_launcher.prepare(command, error);
}

const struct launcher in_place_launcher = {.prepare = prepare, .has_runtime = true};

/* From Linux 5.11 the kernel can hand a process its own system calls, as a snapshot needs. */
static bool has_user_dispatch(void)
{
    return prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0L, 0L, 0L) == 0;
}

const struct launcher *hardware_launcher(const struct program *program,
                                         const struct target_options *options, struct error *why)
{
    const char *option = target_runtime_option(options);
    bool needs_runtime = option || (!options->library && preload_obstacle(program));
    if (option && (options->mode == TARGET_MODE_EXEC || !has_user_dispatch())) {
        error_set(why,
                  "on the hardware source, %s needs fork or snapshot mode and Linux 5.11; give "
                  "--source native",
                  option);
        return NULL;
    }
    return needs_runtime && program->bits == 64 && has_user_dispatch() ? &in_place_launcher
                                                                       : &preload_launcher;
}
