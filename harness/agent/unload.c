/* A hardware trace has no clock to say when one library took another's place. So the runner reads
 * all of the trace before any goes. */
#include "harness/agent/agent.h"

#include <dlfcn.h>
#include <string.h>

EXPORTED int dlclose(void *handle)
{
    int (*next)(void *);
    void *symbol = dlsym(RTLD_NEXT, "dlclose");
    memcpy(&next, &symbol, sizeof next);
    int result = next(handle);
    if (agent.keeper && !agent.emulated) {
        agent_send(EVENT_UNLOADING, 0);
        agent_wait();
    }
    return result;
}
