#include "agent/observe.h"

#include <time.h>

#include "agent/calls/calls.h"
#include "agent/tasks/requests.h"
#include "agent/tasks/signals.h"

extern const struct observer agent_observers[], agent_observers_end[];

const struct observer *observe_find(const char *name)
{
    for (const struct observer *observer = agent_observers; observer < agent_observers_end;
         observer++)
        if (!memcmp(observer->name, name, strlen(observer->name) + 1))
            return observer;
    return NULL;
}

void *observer_memory(void)
{
    return (char *)agent.segment + agent.settings.blocks_end;
}

struct observer_clocks observer_clocks(void)
{
    const struct thread *thread = agent_thread();
    int64_t wall = thread_net_ns(thread);
    return (struct observer_clocks){thread->span_start_ns, wall,
                                    wall - (int64_t)thread->off_cpu_ns};
}

bool observer_await(bool (*ready)(const void *), const void *argument)
{
    static const struct timespec pause = {.tv_nsec = 1000000};
    struct patience patience = {0};
    while (!ready(argument)) {
        system_call(SYS_nanosleep, &pause);
        if (!requests_recorder_lives(&patience, 1))
            return false;
    }
    return true;
}

void observer_run(void (*fire)(const struct observation *, const void *), const void *argument)
{
    struct thread *thread = agent_thread();
    if (agent_detached || thread->muted || !signals_hold(thread))
        return;
    struct observation observation = calls_begin_event(thread, NULL);
    fire(&observation, argument);
    calls_end_event(thread);
    signals_release(thread);
}

void observe_probe(struct thread *thread, uint32_t argument, const struct registers *registers)
{
    if (agent_detached || thread->muted)
        return;
    struct observation observation = calls_begin_event(thread, registers);
    agent.observer->probe(&observation, argument);
    calls_end_event(thread);
}

/*
 * glibc's loader runs a little of the C library, with a system call, before it announces the
 * libraries. They are all mapped by the time that it sets up the first thread, so they are patched
 * then.
 */
static void patch_libraries_early(struct thread *thread, const struct registers *registers)
{
    static bool is_done;
    if (is_done || registers_syscall_number(registers) != SYS_set_tid_address)
        return;
    is_done = true;
    requests_ask(thread, REQUEST_MODULES, true, 0);
}

void observe_syscall(struct thread *thread, const struct registers *registers)
{
    if (!agent.settings.observes_syscalls || agent_detached || thread->muted)
        return;
    bool is_entry = registers->event == EVENT_BEFORE_SYSCALL;
    if (is_entry)
        patch_libraries_early(thread, registers);
    struct observation observation = calls_begin_event(thread, registers);
    if (is_entry)
        agent.observer->syscall_entry(&observation);
    else
        agent.observer->syscall_return(&observation);
    calls_end_event(thread);
}

struct clone_event {
    const struct clone_note *note;
    const struct registers *registers;
};

static void show_clone(const struct observation *observation, const void *argument)
{
    const struct clone_event *event = argument;
    struct observation with_registers = *observation;
    with_registers.registers = event->registers;
    agent.observer->clone_return(&with_registers, event->note);
}

void observe_clone(const struct clone_note *note, const struct registers *registers)
{
    if (agent.settings.observes_syscalls)
        observer_run(show_clone, &(struct clone_event){note, registers});
}

static void show(const struct observation *observation, const void *operation)
{
    (*(void (*const *)(const struct observation *))operation)(observation);
}

void observe_exec_return(void)
{
    if (agent.settings.observes_syscalls)
        observer_run(show, &agent.observer->exec_return);
}

void observe_signal_return(void)
{
    if (agent.settings.observes_syscalls)
        observer_run(show, &agent.observer->signal_return);
}

uint64_t observer_timestamp(void)
{
    return clock_now();
}

/* Never zero, since a script frees a variable by storing zero. */
uint64_t observer_cpu_time(void)
{
    const struct thread *thread = agent_thread();
    return thread->elapsed_ns - thread->off_cpu_ns + 1;
}

unsigned observer_stack(uint32_t *functions, uint64_t *return_addresses, unsigned limit)
{
    const struct thread *thread = agent_thread();
    unsigned count = 0;
    for (const struct frame *frame = thread->top; frame > thread->frames && count < limit;
         frame--, count++) {
        uint32_t function = frame_node(frame)->function;
        if (functions)
            functions[count] =
                function & FUNCTION_DEFINED ? function : function & FUNCTION_SERIAL_MASK;
        if (return_addresses)
            return_addresses[count] =
                frame_flags(frame) & FRAME_MANAGED ? 0 : frame->return_address;
    }
    return count;
}

bool observer_finished(void)
{
    return agent_finished();
}
