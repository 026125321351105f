/* Keeps queued real-time signals in their order when one of them is put off. */
#pragma once

#include <signal.h>

#include "agent/agent.h"

/* Before a signal is queued again. It may mark `info`. */
void signal_order_hold(struct thread *thread, int number, siginfo_t *info);
/* Before a handler runs: makes `info` that of the signal whose turn it is. */
void signal_order_restore(struct thread *thread, int number, siginfo_t *info);
