/*
 * What becomes of the signals that calltime gets during a recording. None that can be caught ends
 * calltime, which would lose the profile, and a program that calltime started gets each one once.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct signals {
    int fd;               /* readable when signals_handle has work */
    sigset_t mask_before; /* for the program to inherit */
    pid_t program;        /* to pass signals on to, or 0 */
    pid_t witness;        /* see signals.c; or 0 */
    int witness_input;
    uint64_t sent_to_group; /* the signals that the witness has had lately, bit 0 for signal 1 */
};

/* Blocks the signals. It must be called before any thread is started. */
void signals_take(struct signals *signals);
/* From now on they are passed on to this child. */
void signals_pass_to(struct signals *signals, pid_t program);
/* They stay blocked: a second Ctrl-C must not cost the profile that is being saved. */
void signals_release(struct signals *signals);

/*
 * Deals with those that have come. Returns whether one asks for an end: SIGINT, SIGTERM, SIGHUP or
 * SIGQUIT. With `keep_endings` those are not passed on, and the caller acts on them.
 */
bool signals_handle(struct signals *signals, bool keep_endings);
/* The number of one that asks for an end and is waiting to be handled, or 0. */
int signals_pending_ending(void);
