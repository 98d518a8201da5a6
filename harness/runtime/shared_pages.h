/* Anonymous shared memory from start-up. A fork does not copy it, so every run would find what the
 * last one wrote, even in a new worker. */
#ifndef HARNESS_RUNTIME_SHARED_PAGES_H
#define HARNESS_RUNTIME_SHARED_PAGES_H

void shared_pages_save(void);
void shared_pages_restore(void);

#endif
