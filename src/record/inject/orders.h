/* What the server can have a thread of the program do while that waits for its answer. */
#pragma once

#include "process/remote.h"
#include "record/state/exec_state.h"

struct asker {
    struct remote remote; /* its system calls are orders too */
    struct thread_record *thread;
};

/* `memory` is the thread's, from procfs_open_memory. */
struct asker orders_begin(struct thread_record *thread, int memory);
/* Returns the result, which is -errno on failure. */
int64_t orders_run(struct asker *asker, enum request_state order, const uint64_t words[7]);
/* Lets the thread go on. */
void orders_answer(struct request *request);
