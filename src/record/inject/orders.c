#include "record/inject/orders.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <unistd.h>

#include "record/state/tasks.h"

enum {
    ORDER_WAIT_NS = 20000000
};

static void set_state(struct request *request, enum request_state state)
{
    __atomic_store_n(&request->state, state, __ATOMIC_RELEASE);
    syscall(SYS_futex, &request->state, FUTEX_WAKE, 1);
}

int64_t orders_run(struct asker *asker, enum request_state order, const uint64_t words[7])
{
    struct request *request = &asker->thread->shared->request;
    memcpy(request->words, words, sizeof request->words);
    set_state(request, order);
    while (segment_load(request->state) == order) {
        syscall(SYS_futex, &request->state, FUTEX_WAIT, order,
                &(struct timespec){.tv_nsec = ORDER_WAIT_NS});
        if (segment_load(request->state) == order && tasks_has_died(asker->thread->process))
            return -ESRCH;
    }
    return segment_load(request->state) == REQUEST_ORDER_DONE ? (int64_t)request->words[0] : -ESRCH;
}

static int64_t run_syscall(struct remote *remote, const uint64_t words[7])
{
    return orders_run((struct asker *)remote, REQUEST_RUN_SYSCALL, words);
}

struct asker orders_begin(struct thread_record *thread, int memory)
{
    return (struct asker){{thread->tid, memory, run_syscall, NULL}, thread};
}

void orders_answer(struct request *request)
{
    set_state(request, REQUEST_ANSWERED);
}
