#include "agent/tasks/requests.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

#include "agent/calls/clock.h"
#include "agent/tasks/patching.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/threads.h"

enum {
    WAIT_MS = 50,
    MAX_SILENT_MS = 5000,
    SPINS_PER_MS = 2000000
};

static bool has_heard_from_loader, next_notice_is_empty;

bool requests_recorder_lives(struct patience *patience, uint32_t slept_ms)
{
    uint32_t heartbeat = __atomic_load_n(&agent.segment->heartbeat, __ATOMIC_RELAXED);
    patience->silent_ms = heartbeat == patience->heartbeat ? patience->silent_ms + slept_ms : 0;
    patience->heartbeat = heartbeat;
    if (patience->silent_ms >= MAX_SILENT_MS ||
        __atomic_load_n(&agent.segment->server_life, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED ||
        (patience->silent_ms >= WAIT_MS && !threads_own_process->has_own_ids &&
         system_call(SYS_kill, agent.settings.recorder_pid, 0) == -ESRCH))
        agent_detached = true;
    return !agent_finished();
}

static void ring(struct request *request, enum request_state state)
{
    publish(request->state, state);
    if (state == REQUEST_ASKED)
        __atomic_add_fetch(&agent.segment->doorbell, 1, __ATOMIC_RELEASE);
    system_call(SYS_futex, state == REQUEST_ASKED ? &agent.segment->doorbell : &request->state,
                FUTEX_WAKE, 1);
}

/* Returns false if the state has stayed the same for about WAIT_MS. */
static bool await_change(struct request *request, uint32_t state)
{
    static const struct timespec wait = {.tv_nsec = WAIT_MS * 1000000L};
    long result = system_call(SYS_futex, &request->state, FUTEX_WAIT, state, &wait);
    if (result != -EPERM)
        return result != -ETIMEDOUT;
    /* A seccomp filter forbids sleeping, and perhaps reading a clock too. */
    for (uint64_t spins = 0; spins < (uint64_t)WAIT_MS * SPINS_PER_MS; spins++)
        if (__atomic_load_n(&request->state, __ATOMIC_RELAXED) != state)
            return true;
    return false;
}

/* Returns false if the recorder has gone. */
static bool wait_for_answer(struct request *request)
{
    struct patience patience = {agent.segment->heartbeat, 0};
    const uint64_t *words = request->words;

    for (uint32_t state;
         (state = __atomic_load_n(&request->state, __ATOMIC_ACQUIRE)) != REQUEST_ANSWERED;) {
        if (state == REQUEST_RUN_SYSCALL) {
            request->words[0] = (uint64_t)system_call((long)words[0], words[1], words[2], words[3],
                                                      words[4], words[5], words[6]);
            ring(request, REQUEST_ORDER_DONE);
        } else if (state == REQUEST_INSTALL_STUBS) {
            request->words[0] = (uint64_t)patching_install((char *)words[0], words[1], words[2],
                                                           (const char *)&words[3]);
            ring(request, REQUEST_ORDER_DONE);
        } else if (state == REQUEST_APPLY_PATCHES) {
            const struct patch_list *list = (const void *)words[0];
            request->words[0] = (uint64_t)patching_apply(list, 0);
            system_call(SYS_munmap, list, sizeof *list + list->count * sizeof *list->patches);
            ring(request, REQUEST_ORDER_DONE);
        } else if (!await_change(request, state) && !requests_recorder_lives(&patience, WAIT_MS)) {
            return false;
        }
    }
    return true;
}

void requests_ask_at_start(struct thread *thread)
{
    next_notice_is_empty = requests_ask(thread, REQUEST_MODULES, 0, 0) && thread->request.words[0];
}

void requests_ask_for_loader(struct thread *thread)
{
    has_heard_from_loader = true;
    if (!next_notice_is_empty)
        requests_ask(thread, REQUEST_MODULES, 0, 0);
    next_notice_is_empty = false;
}

bool requests_heard_from_loader(void)
{
    return has_heard_from_loader;
}

bool requests_ask(struct thread *thread, enum request_kind kind, uint64_t first, uint64_t second)
{
    if (thread->state != THREAD_RUNNING || agent_finished())
        return false;
    /* A handler must not run half-patched code, or ask again. */
    uint64_t mask = signals_block(thread);
    if (!thread->muted)
        clock_pause(thread);

    thread->request.kind = kind;
    thread->request.words[0] = first;
    thread->request.words[1] = second;
    ring(&thread->request, REQUEST_ASKED);
    bool answered = wait_for_answer(&thread->request);
    thread->request.state = REQUEST_IDLE;

    if (!thread->muted)
        clock_restart(thread);
    signals_set_mask(mask);
    return answered;
}
