/* Starts the program for a recording that only samples, which needs no hold on it. */
#pragma once

#include <signal.h>

#include "record/state/run.h"

/* Sets the run's pid. `prepare` is called while the new process waits, just before its exec. */
bool spawn_program(struct run *run, const sigset_t *signal_mask, void (*prepare)(void *self),
                   void *self, GError **error);
