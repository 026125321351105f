#include "runtimes/python/calls.h"

#include <stdlib.h>

#include "runtimes/python/allocations.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/greenlets.h"
#include "runtimes/python/needs.h"
#include "runtimes/python/running_calls.h"
#include "runtimes/session.h"

/* The progress of each generator whose call is being timed, from its first yield to its end. */
static struct shared_table generators;

void python_calls_prepare(void)
{
    shared_table_clear(&generators, free);
}

static struct key frame_key(const void *frame)
{
    return (struct key){.first = (uintptr_t)frame};
}

static inline __attribute__((always_inline)) struct call_progress *find_progress(const void *frame)
{
    union key_value value;
    return shared_table_get(&generators, frame_key(frame), &value) ? value.pointer : NULL;
}

static struct call_progress *add_progress(const void *frame)
{
    struct call_progress *progress = malloc(sizeof *progress);
    if (progress &&
        shared_table_put(&generators, frame_key(frame), (union key_value){.pointer = progress}))
        return progress;
    free(progress);
    return NULL;
}

void python_calls_suspend(uint32_t function, const void *frame)
{
    struct call_progress progress, *kept = find_progress(frame);
    agent.suspend(function, kept ?: &progress);
    if (kept)
        return;
    if (progress.suspended_at_ns)
        kept = add_progress(frame);
    if (kept)
        *kept = progress;
}

void python_calls_resume(uint32_t function, const void *frame)
{
    /* The call is not timed, or began before an attach, or never began and is being closed. */
    static const struct call_progress unknown = {.partial = true};

    agent.resume(function, find_progress(frame) ?: &unknown);
}

void python_calls_finish(uint32_t function, const void *frame)
{
    agent.leave(function);
    struct call_progress *kept = find_progress(frame);
    if (kept) {
        shared_table_remove(&generators, frame_key(frame));
        free(kept);
    }
}

bool python_calls_catch_up(bool enters)
{
    static __thread struct {
        unsigned session;
        int countdown;
    } this_thread;

    if (session_is_over(&this_thread.countdown))
        return false;
    bool is_unseen = this_thread.session != session_number;
    this_thread.session = session_number;
    if (python_needs.allocations)
        python_allocations_hook_new_classes();
    if (python_needs.greenlets && python_greenlets_follow())
        is_unseen |= agent.options & ADAPTER_ATTACHED && agent.open_calls() == 0;
    if (is_unseen && python_needs.calls)
        python_running_calls_open(enters);
    return true;
}

void python_fire(enum script_probe probe, py_object *code, int line)
{
    agent.script->fire(probe, (uint64_t[]){(uintptr_t)python_code_text(code, CODE_FILE),
                                           (uintptr_t)python_code_text(code, CODE_NAME), line});
}
