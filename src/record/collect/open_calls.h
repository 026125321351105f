/* Finds the long calls that are open in a running thread, for a client that gets only long ones. */
#pragma once

#include "record/state/exec_state.h"

/* Appends struct client_open_call. */
void open_calls_find(const struct thread_record *thread, uint64_t now_ns, uint64_t min_ns,
                     GArray *calls);
