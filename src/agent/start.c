/* Where the recorder sends a thread: the only one after an exec, or each in turn after an attach.
 */
#include <signal.h>
#include <sys/mman.h>

#include "agent/adapter.h"
#include "agent/calibration.h"
#include "agent/calls/calls.h"
#include "agent/observe.h"
#include "agent/tasks/interrupted.h"
#include "agent/tasks/requests.h"
#include "agent/tasks/seccomp.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/threads.h"
#include "agent/tasks/ticks.h"
#include "agent/waits/waits.h"
#include "segment/adapter.h"

void agent_start(const struct start *start);

struct agent agent;
volatile bool agent_detached;

static void set_up(struct segment *segment)
{
    agent.segment = segment;
    agent.settings = segment->settings;
    agent.observer = observe_find(agent.settings.observer);
    agent.idle = threads_new_idle();
    threads_own_process = agent.process = threads_new_process(NULL);
    agent.process->has_own_ids = agent.settings.has_own_ids;
    segment->own_process = (uint64_t)&threads_own_process;
    seccomp_review();
    system_call(SYS_madvise, segment, agent.settings.size, MADV_DONTDUMP);
    if (agent.observer && agent.observer->start)
        agent.observer->start(observer_memory());
    if (calibration_is_due())
        calibration_run();
    agent.observes_calls = agent.observer && !agent.settings.min_call_ns;
    waits_start();
    ticks_install(signal_entry);
    if (agent.settings.adapter_options & ADAPTER_ATTACHED)
        signals_wrap_all();
}

static void set_up_once(struct segment *segment)
{
    static enum {
        NOT_BEGUN,
        BEGUN,
        DONE
    } state;
    if (__sync_bool_compare_and_swap(&state, NOT_BEGUN, BEGUN)) {
        set_up(segment);
        publish(state, DONE);
    }
    while (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != DONE)
        system_call(SYS_sched_yield);
}

static void adopt_running_calls(struct thread *thread, const struct start *start)
{
    stack_t stack = {0};
    system_call(SYS_sigaltstack, 0, &stack);
    thread->signal_stack = (uint64_t)stack.ss_sp;
    thread->signal_stack_size = stack.ss_size;
    thread->process->has_threads = true;

    for (uint64_t i = 0; i < start->open_call_count; i++) {
        struct node *node = calls_resume(thread, frame_node(thread->top), &start->open_calls[i]);
        if (node)
            node->latencies->partial_calls++;
    }
}

void agent_start(const struct start *start)
{
    if (!start->segment) {
        waits_hold(agent_thread());
        adapter_trigger(0, NULL);
        uint64_t mask = signals_block(agent_thread());
        waits_adopt_thread(agent_thread(), start->resume_frame);
        signals_set_mask(mask);
        return;
    }

    uint64_t mask = signals_block(&thread_idle);
    set_up_once(start->segment);

    struct thread *thread = threads_prepare(agent.process);
    if (thread && start->attached)
        adopt_running_calls(thread, start);
    threads_begin(thread, NULL);
    if (thread)
        waits_adopt_thread(thread, start->attached ? start->resume_frame : NULL);
    if (thread && !start->attached) {
        requests_ask_at_start(thread);
        observe_exec_return();
    }
    signals_set_mask(mask);
}
