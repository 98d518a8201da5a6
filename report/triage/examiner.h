/* Runs inputs so as to give an account of each. */
#ifndef REPORT_TRIAGE_EXAMINER_H
#define REPORT_TRIAGE_EXAMINER_H

#include "feedback/runner.h"
#include "report/triage/account.h"

struct examiner;

/* What the arguments point to must outlive it. Returns NULL and fills `error` on failure. */
struct examiner *examiner_open(const struct target_options *options, struct code_files *files,
                               struct error *error);
void examiner_close(struct examiner *examiner);

/* `input` is as for target_run. Free the account also after a failure. */
bool examiner_run(struct examiner *examiner, const struct target_input *input, unsigned timeout_ms,
                  struct account *account, struct error *error);

/* Sets what an account says of a run with no ptedge. */
void examiner_run_alone(struct examiner *examiner, const struct target_input *input,
                        unsigned timeout_ms, struct account *account);

struct runner *examiner_runner(struct examiner *examiner);

#endif
