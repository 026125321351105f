#include "runtimes/python/calls.h"

#include "runtimes/python/allocations.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/greenlets.h"
#include "runtimes/python/running_calls.h"
#include "runtimes/session.h"

const void *python_calls_last_thread;

bool python_calls_catch_up(bool enters)
{
    static __thread struct {
        unsigned session;
        int countdown;
    } this_thread;

    if (python_is_at_work() || session_is_over(&this_thread.countdown))
        return false;
    bool is_unseen = this_thread.session != session_number;
    this_thread.session = session_number;
    if (python_needs.allocations)
        python_allocations_hook_new_classes();
    if (python_needs.greenlets && python_greenlets_follow())
        is_unseen |= agent.open_calls() == 0;
    if (is_unseen && python_needs.running_calls)
        python_running_calls_open(enters);
    if (!python_needs.extras)
        python_calls_last_thread = __builtin_thread_pointer();
    return true;
}

void python_fire(enum script_probe probe, py_object *code, int line)
{
    agent.script->fire(probe, (uint64_t[]){(uintptr_t)python_code_text(code, CODE_FILE),
                                           (uintptr_t)python_code_text(code, CODE_NAME), line});
}
