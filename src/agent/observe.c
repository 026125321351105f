#include "agent/observe.h"

#include <time.h>

#include "agent/calls.h"
#include "agent/requests.h"

extern const struct observer agent_observers[], agent_observers_end[];

const struct observer *observe_find(uint32_t id)
{
    for (const struct observer *observer = agent_observers; observer < agent_observers_end;
         observer++)
        if (observer->id == id)
            return observer;
    return NULL;
}

void *observer_memory(void)
{
    return (char *)agent.segment + agent.settings.blocks_end;
}

static struct observation observation_of(struct lane *lane, const struct registers *registers)
{
    struct thread *thread = lane->thread;
    return (struct observation){observer_memory(),
                                thread->observer_words,
                                lane->observer_scratch,
                                thread->process->pid,
                                thread->tid,
                                registers,
                                lane};
}

void observe_call(struct lane *lane, observer_call *operation, uint32_t function,
                  const struct registers *registers)
{
    /* The calls that a parent opens for its child are not the child's doing. */
    if (!operation || lane->thread->state != THREAD_RUNNING)
        return;
    struct observation observation = observation_of(lane, registers);
    operation(&observation, function);
    if (!agent.settings.untimed)
        clock_skip_span(lane);
}

void observe_thread_end(struct lane *lane)
{
    struct observation observation = observation_of(lane, NULL);
    agent.observer->thread_end(&observation);
}

struct observer_clocks observer_clocks(const struct observation *observation)
{
    const struct lane *lane = observation->hook_level;
    int64_t wall = lane_net_ns(lane);
    return (struct observer_clocks){lane->span_start_ns, wall, wall - (int64_t)lane->off_cpu_ns,
                                    lane->level};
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

static void run(void (*fire)(const struct observation *, const void *), const void *argument,
                const struct registers *registers)
{
    struct lane *lane = agent_detached ? NULL : lane_mark_and_claim();
    if (!lane)
        return;
    struct observation observation = observation_of(lane, registers);
    if (!agent.settings.untimed)
        clock_end_span(lane);
    fire(&observation, argument);
    if (!agent.settings.untimed)
        clock_skip_span(lane);
    lane_release(lane);
}

void observer_run(void (*fire)(const struct observation *, const void *), const void *argument)
{
    run(fire, argument, NULL);
}

static void fire_probe(const struct observation *observation, const void *argument)
{
    agent.observer->probe(observation, *(const uint32_t *)argument);
}

void observe_probe(uint32_t argument, const struct registers *registers)
{
    run(fire_probe, &argument, registers);
}

static void fire_tick(const struct observation *observation, const void *argument)
{
    const struct tick *tick = argument;
    agent.observer->tick(observation, tick->address, tick->sys_us);
}

void observe_tick(uint64_t address, bool in_kernel)
{
    run(fire_tick, &(struct tick){.address = address, .sys_us = in_kernel}, NULL);
}

uint64_t observer_timestamp(void)
{
    return clock_now();
}

uint64_t observer_cpu_time(void)
{
    uint64_t total = 0;
    for (const struct lane *lane = &agent_thread()->lane; lane; lane = lane->inner)
        total += lane->elapsed_ns - lane->off_cpu_ns;
    /* Never zero, since a script frees a variable by storing zero. */
    return total + 1;
}

static unsigned stack_of(const struct lane *lane, uint32_t *functions, uint64_t *return_addresses,
                         unsigned limit)
{
    unsigned count = lane->inner ? stack_of(lane->inner, functions, return_addresses, limit) : 0;
    const struct node *node = lane_node(lane);
    for (const struct frame *frame = lane->top; frame > lane->frames && count < limit; frame--) {
        uint32_t function = node->function;
        if (functions)
            functions[count] =
                function & FUNCTION_DEFINED ? function : function & FUNCTION_SERIAL_MASK;
        if (return_addresses)
            return_addresses[count] = frame->return_address;
        count++;
        node = frame->caller;
    }
    return count;
}

unsigned observer_stack(uint32_t *functions, uint64_t *return_addresses, unsigned limit)
{
    return stack_of(&agent_thread()->lane, functions, return_addresses, limit);
}

bool observer_finished(void)
{
    return agent_finished();
}
