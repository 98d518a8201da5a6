/* Traces written as words, one a packet: NAME[+][:NUMBER...], with numbers in hex.
 *
 *     psb psbend pad ovf stop      tnt:YNY                  tip:IP pge:IP pgd:IP fup:IP
 *     mode16 mode32 mode64[:IF]    begin commit abort       pip:CR3[:NON_ROOT] vmcs:BASE
 *     tsc:N tma:CTC:FAST mtc:N     cyc:N cbr:N mnt:N        ptw:PAYLOAD[:BYTES]
 *     exstop mwait:HINTS:EXT       pwre:STATE:SUB[:HW]      pwrx:LAST:DEEPEST[:INT:STORE:HW]
 *     cfe:TYPE[:VECTOR] evd:TYPE:N trig:VECTOR[:COUNT]      bbp bip:N bep
 *
 * An IP that is left out is suppressed, a + says that a FUP follows, and byte:N is a raw byte. */
#ifndef TESTS_FLOW_WORDS_H
#define TESTS_FLOW_WORDS_H

#include "ptedge.h"

struct bytes {
    uint8_t *items; /* allocated to fit, so that a sanitizer sees any read past them */
    size_t size;
};

/* These exit on a word that they do not know. */
struct bytes encode_words(const char *words);
struct bytes parse_hex(const char *text);

#endif
