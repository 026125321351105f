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

static int64_t await_result(struct asker *asker)
{
    struct request *request = &asker->thread->shared->request;
    enum request_state order = asker->posted;
    asker->posted = REQUEST_IDLE;
    while (segment_load(request->state) == order) {
        syscall(SYS_futex, &request->state, FUTEX_WAIT, order,
                &(struct timespec){.tv_nsec = ORDER_WAIT_NS});
        if (segment_load(request->state) == order && tasks_has_died(asker->thread->process))
            return -ESRCH;
    }
    return segment_load(request->state) == REQUEST_ORDER_DONE ? (int64_t)request->words[0] : -ESRCH;
}

static void await_posted(struct asker *asker)
{
    int64_t result = asker->posted == REQUEST_IDLE ? 0 : await_result(asker);
    if (result < 0 && !asker->failure)
        asker->failure = result;
}

void orders_post(struct asker *asker, enum request_state order, const uint64_t words[7])
{
    struct request *request = &asker->thread->shared->request;
    await_posted(asker);
    memcpy(request->words, words, sizeof request->words);
    asker->posted = order;
    set_state(request, order);
}

int64_t orders_run(struct asker *asker, enum request_state order, const uint64_t words[7])
{
    orders_post(asker, order, words);
    return await_result(asker);
}

int64_t orders_finish(struct asker *asker)
{
    await_posted(asker);
    int64_t failure = asker->failure;
    asker->failure = 0;
    return failure;
}

static int64_t run_syscall(struct remote *remote, const uint64_t words[7])
{
    return orders_run((struct asker *)remote, REQUEST_RUN_SYSCALL, words);
}

struct asker orders_begin(struct thread_record *thread, int memory)
{
    return (struct asker){{thread->tid, memory, run_syscall, NULL}, thread, REQUEST_IDLE, 0};
}

void orders_answer(struct request *request)
{
    set_state(request, REQUEST_ANSWERED);
}
