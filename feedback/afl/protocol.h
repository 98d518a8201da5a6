/* AFL++'s fork-server protocol, from the server's side. */
#ifndef FEEDBACK_AFL_PROTOCOL_H
#define FEEDBACK_AFL_PROTOCOL_H

#include "feedback/dictionary.h"

#define AFL_COMMAND_FD 198
#define AFL_REPLY_FD 199

struct afl_offer {
    bool new_handshake; /* that of AFL++ 4.20 and later; they take the old one too */
    size_t map_size;
    bool shared_input, dictionary;
};

/* Whether an AFL++ tool started this process as its fork server. */
bool afl_is_connected(void);

/* Each of the following returns false if the tool has gone. */

/* Makes the offer, and clears what the tool declines. If `dictionary` is still set,
 * afl_send_dictionary must follow, and the tool waits for it with no time limit. */
bool afl_greet(struct afl_offer *offer);
bool afl_send_dictionary(const struct afl_offer *offer, const struct dictionary *dictionary);

/* Waits for the order to run. `killed` says that the tool sent a signal to the last pid. */
bool afl_receive_command(bool *killed);

/* A run's answer is a pid and then a wait status. */
bool afl_send(const int32_t *words, size_t count);

#endif
