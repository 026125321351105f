/* Where the recorder sends a thread: the only one after an exec, or each in turn after an attach.
 */
#include <signal.h>
#include <sys/mman.h>

#include "agent/adapter.h"
#include "agent/calibration.h"
#include "agent/calls.h"
#include "agent/requests.h"
#include "agent/threads.h"
#include "agent/ticks.h"
#include "arch/guest.h"

void agent_start(const struct start *start);

struct agent agent;
volatile bool agent_detached;

static void set_up(struct segment *segment)
{
    agent.segment = segment;
    agent.settings = segment->settings;
    agent.observer = observe_find(agent.settings.observer);
    agent.idle = threads_new_idle();
    agent.process = threads_new_process(NULL);
    system_call(SYS_madvise, segment, agent.settings.size, MADV_DONTDUMP);
    if (!agent.settings.native_costs.inner)
        calibration_run();
    agent.costs =
        agent.settings.managed ? agent.settings.managed_costs : agent.settings.native_costs;
    ticks_install();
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

    struct lane *lane = &thread->lane;
    for (uint64_t i = 0; i < start->open_call_count; i++) {
        calls_resume(lane, &start->open_calls[i]);
        if (lane_node(lane)->latencies)
            lane_node(lane)->latencies->partial_calls++;
    }
    lane->current = (uintptr_t)lane_node(lane);
}

void agent_start(const struct start *start)
{
    if (!start->segment) {
        adapter_trigger(0, NULL);
        return;
    }

    uint64_t all = UINT64_MAX, mask;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    set_up_once(start->segment);

    struct thread *thread = threads_prepare(agent.process);
    if (thread && start->attached)
        adopt_running_calls(thread, start);
    threads_begin(thread);
    if (thread && !start->attached)
        requests_ask(thread, REQUEST_MODULES, 0, 0);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}
