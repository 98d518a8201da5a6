#include "harness/target.h"

const char *target_source_name(enum target_source source)
{
    static const char *const names[] = {"auto", "hardware", "emulated"};
    return names[source];
}

const char *target_mode_name(enum target_mode mode)
{
    static const char *const names[] = {"auto", "exec", "fork", "snapshot", "loop"};
    return names[mode];
}
