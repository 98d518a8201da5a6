#ifndef HARNESS_RUNTIME_NO_NETWORK_H
#define HARNESS_RUNTIME_NO_NETWORK_H

/* From now on the kernel gives this process, and all that it starts, only Unix and netlink sockets.
 * That also holds where the runtime no longer sees the system calls. Exits if it cannot be done. */
void forbid_network(void);

#endif
