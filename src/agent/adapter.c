#include "agent/adapter.h"

#include <dlfcn.h>

#include "agent/calls/pace.h"
#include "agent/definitions.h"
#include "agent/managed.h"
#include "agent/observer.h"
#include "agent/tasks/thread_reports.h"
#include "agent/waits/waits.h"

uint64_t call_foreign(uint64_t function, const void *first, uint64_t second, const void *third);

static void describe_events(const struct event_code *code)
{
    if (agent_finished())
        return;
    struct event_code *shared = &agent.segment->event_code;
    memcpy(shared, code, offsetof(struct event_code, adapter_end));
    publish(shared->adapter_end, code->adapter_end);
}

static struct agent_api api = {
    .define = definitions_add,
    .note = definitions_note,
    .enter = managed_enter,
    .leave = managed_leave,
    .unwind_to = managed_unwind_to,
    .suspend = managed_suspend,
    .resume = managed_resume,
    .enter_nested = managed_enter_nested,
    .open_calls = managed_open_calls,
    .report_running = managed_report_running,
    .name_thread = thread_reports_name,
    .show_frames = thread_reports_frames,
    .describe_code = definitions_add_code,
    .describe_events = describe_events,
    .switch_stack = managed_switch_stack,
    .drop_stack = managed_drop_stack,
    .begin_own_work = managed_begin_own_work,
    .end_own_work = managed_end_own_work,
    .begin_world_stop = managed_begin_world_stop,
    .end_world_stop = managed_end_world_stop,
    .pace = pace_now,
    .await_lock = waits_await_lock,
    .thread_record = managed_thread_record,
    .hold_segment = managed_hold_segment,
    .report_deadlock = thread_reports_deadlock,
    .finished = observer_finished,
};

/* Returns the address of its adapter_start, or 0. */
static uint64_t load(void)
{
    const struct libc_functions *libc = &agent.segment->libc;
    if (!libc->dlopen || !libc->dlsym || !libc->dlerror) {
        definitions_note("The runtime was not profiled: its executable has no dlopen.");
        return 0;
    }
    managed_begin_own_work();
    uint64_t library = call_foreign(libc->dlopen, agent.settings.adapter_path, RTLD_NOW, NULL);
    uint64_t start = library ? call_foreign(libc->dlsym, (void *)library,
                                            (uint64_t) "calltime_adapter_start", NULL)
                             : 0;
    if (!start) {
        const char *cause = (const char *)call_foreign(libc->dlerror, NULL, 0, NULL);
        definitions_note_joined("The runtime was not profiled: ", cause ? cause : "no adapter");
    }
    managed_end_own_work();
    return start;
}

void adapter_trigger(unsigned trigger, struct registers *registers)
{
    /* It stays set once the adapter has started, or has failed to load. */
    static bool taken;
    static uint64_t start;
    if (taken || agent_finished() || __atomic_exchange_n(&taken, true, __ATOMIC_ACQUIRE))
        return;
    if (!start && !(start = load()))
        return;
    api.script = agent.observer ? agent.observer->adapter_api : NULL;
    api.options = agent.settings.adapter_options;
    if ((uint8_t)call_foreign(start, &api, trigger, registers))
        agent.segment->adapter_started = true;
    else
        publish(taken, false);
}
