/* Turns the agent's events into firings. This file alone is not also part of the command. */

#include <string.h>
#include <time.h>

#include "agent/observer.h"
#include "arch/guest.h"
#include "d/vm/vm.h"

/* What the observer's words hold: the thread's slot, and the workspace of a firing in progress. */
enum {
    THREAD_SLOT = 0,
    SCRATCH_WORKSPACE = 0
};
enum {
    LOCK_ATTEMPTS = 2000,
    LOCK_PAUSE_NS = 1000 * 1000,
    CATCH_UP_LIMIT = 64
};

static const struct script_program *program_of(const struct observation *observation)
{
    return (const void *)((const uint8_t *)observation->observer_memory + SCRIPT_PROGRAM_OFFSET);
}

static const struct script_site *site_at(const struct observation *observation, uint32_t site)
{
    const uint8_t *site_table =
        (uint8_t *)observation->observer_memory + program_of(observation)->site_table;
    return site ? (const void *)(site_table + site * 8ull) : NULL;
}

static bool is_running(const struct observation *observation)
{
    const struct script_state *state = observation->observer_memory;
    return __atomic_load_n(&state->running, __ATOMIC_ACQUIRE) && !state->exited;
}

static struct script_thread *thread_at(const struct observation *observation, uint64_t slot)
{
    const struct script_program *program = program_of(observation);
    return (void *)((uint8_t *)observation->observer_memory + program->threads +
                    slot * program->thread_size);
}

/* If no slot is free, a second round takes one whose thread is gone, as that of a killed child is.
 */
static __attribute__((noinline)) struct script_thread *
claim_thread(const struct observation *observation)
{
    struct script_state *state = observation->observer_memory;
    for (int round = 0; round < 2; round++) {
        for (uint64_t slot = SCRIPT_COMMAND_SLOT + 1; slot < SCRIPT_THREAD_LIMIT; slot++) {
            struct script_thread *thread = thread_at(observation, slot);
            int32_t owner = thread->tid;
            if ((owner && (!round || system_call(SYS_tkill, owner, 0) == 0)) ||
                !__atomic_compare_exchange_n(&thread->tid, &owner, observation->tid, false,
                                             __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
                continue;
            memset(thread->profiled_ns, 0,
                   program_of(observation)->thread_size -
                       offsetof(struct script_thread, profiled_ns));
            thread->workspace = 0;
            thread->serial = __atomic_add_fetch(&state->threads_started, 1, __ATOMIC_RELAXED);
            observation->thread_words[THREAD_SLOT] = slot;
            return thread;
        }
    }
    return NULL;
}

/* A forked child inherits its parent's slot number, so the slot's owner is checked each time. */
static inline struct script_thread *own_thread(const struct observation *observation)
{
    struct script_thread *thread = thread_at(observation, observation->thread_words[THREAD_SLOT]);
    return thread->tid == observation->tid ? thread : claim_thread(observation);
}

static inline bool try_lock(struct script_workspace *workspace)
{
    return !workspace->consumer_waits && !workspace->locked &&
           !__atomic_exchange_n(&workspace->locked, 1, __ATOMIC_ACQUIRE);
}

/* All workspaces are locked only while that many threads are preempted in a firing, so it waits. */
static __attribute__((noinline)) uint32_t lock_any_workspace(const struct observation *observation)
{
    const struct script_program *program = program_of(observation);
    uint32_t *used = &((struct script_state *)observation->observer_memory)->workspaces_used;

    for (int attempt = 0; attempt < LOCK_ATTEMPTS && !observer_finished(); attempt++) {
        for (uint32_t i = SCRIPT_COMMAND_SLOT + 1; i < program->workspace_count; i++) {
            if (!try_lock(script_workspace_at(program, observation->observer_memory, i)))
                continue;
            uint32_t seen = *used;
            while (seen <= i && !__atomic_compare_exchange_n(used, &seen, i + 1, false,
                                                             __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
                continue;
            return i;
        }
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = LOCK_PAUSE_NS});
    }
    return 0;
}

/* Every member is named, because clearing the rest would be a slow string instruction. */
static inline struct firing firing_of(const struct observation *observation,
                                      const struct script_site *site, const uint64_t *arguments,
                                      unsigned count)
{
    return (struct firing){.site = site,
                           .arguments = arguments,
                           .argument_count = count,
                           .signature = NULL,
                           .registers = observation->registers,
                           .address = site->address,
                           .place = AT_OTHER,
                           .pid = observation->pid,
                           .tid = observation->tid};
}

static inline __attribute__((always_inline)) void fire(const struct observation *observation,
                                                       const struct firing *firing)
{
    const struct script_program *program = program_of(observation);
    struct script_thread *thread = own_thread(observation);
    /* Still set if a signal handler jumped out of the last firing. */
    uint32_t index = observation->scratch[SCRATCH_WORKSPACE];

    if (thread && !index) {
        index = thread->workspace;
        if ((!index ||
             !try_lock(script_workspace_at(program, observation->observer_memory, index))) &&
            (index = lock_any_workspace(observation)))
            thread->workspace = index;
    }
    if (!thread || !index) {
        vm_drop(observation->observer_memory, DROP_FIRING);
        return;
    }
    observation->scratch[SCRATCH_WORKSPACE] = index;

    struct vm vm;
    vm.program = program;
    vm.observer_memory = observation->observer_memory;
    vm.thread = thread;
    vm.workspace = script_workspace_at(program, observation->observer_memory, index);
    vm.firing = firing;
    vm.error_site = site_at(observation, program->error_site);
    vm.in_command = false;
    int signal = vm_fire(&vm);

    observation->scratch[SCRATCH_WORKSPACE] = 0;
    __atomic_store_n(&vm.workspace->locked, 0, __ATOMIC_RELEASE);
    if (signal)
        system_call(SYS_tgkill, observation->pid, observation->tid, signal);
}

static inline __attribute__((always_inline)) struct script_function_sites
sites_of(const struct observation *observation, uint32_t function)
{
    const struct script_function_sites *map =
        (const void *)((uint8_t *)observation->observer_memory +
                       program_of(observation)->functions);
    uint32_t serial = function & FUNCTION_SERIAL_MASK;
    if (function & FUNCTION_DEFINED || serial >= SCRIPT_FUNCTION_LIMIT || !is_running(observation))
        return (struct script_function_sites){0, 0};
    return map[serial];
}

static void script_enter(const struct observation *observation, uint32_t function)
{
    const struct script_site *site = site_at(observation, sites_of(observation, function).entry);
    const struct registers *from = observation->registers;
    if (!site || !from)
        return;
    uint64_t arguments[REGISTERS_ARGUMENT_COUNT];
    for (unsigned i = 0; i < REGISTERS_ARGUMENT_COUNT; i++)
        arguments[i] = *registers_argument(from, i);
    struct firing firing =
        firing_of(observation, site, arguments, sizeof arguments / sizeof *arguments);
    firing.place = AT_ENTRY;
    fire(observation, &firing);
}

static void script_return(const struct observation *observation, uint32_t function)
{
    const struct script_site *site = site_at(observation, sites_of(observation, function).leave);
    const struct registers *from = observation->registers;
    if (!site)
        return;
    uint64_t arguments[] = {from ? from->argument : 0, from ? registers_result(from, 0) : 0,
                            from ? registers_result(from, 1) : 0};
    struct firing firing =
        firing_of(observation, site, arguments, sizeof arguments / sizeof *arguments);
    firing.address += arguments[0];
    firing.place = AT_RETURN;
    fire(observation, &firing);
}

static void script_probe(const struct observation *observation, uint32_t argument)
{
    const struct script_site *site = site_at(observation, argument);
    if (site && is_running(observation)) {
        struct firing firing = firing_of(observation, site, NULL, 0);
        fire(observation, &firing);
    }
}

/* The kernel's tick has its own rate, so each probe fires once for each of its periods gone by. */
static void script_tick(const struct observation *observation, uint64_t address, bool in_kernel)
{
    const struct script_state *state = observation->observer_memory;
    if (!state->profile_sites[0] || !is_running(observation))
        return;
    struct script_thread *thread = own_thread(observation);
    uint64_t now = observer_cpu_time();
    /* Scripts only test the kernel's address, which is not known, against zero. */
    uint64_t arguments[] = {in_kernel ? UINT64_MAX : 0, in_kernel ? 0 : address};

    for (int i = 0; thread && i < SCRIPT_PROFILE_LIMIT && state->profile_sites[i]; i++) {
        const struct script_site *site = site_at(observation, state->profile_sites[i]);
        uint64_t *done = &thread->profiled_ns[i];
        struct firing firing = firing_of(observation, site, arguments, 2);
        firing.address = address;
        if (!*done || (int64_t)(now - *done) > (int64_t)(CATCH_UP_LIMIT * site->period_ns))
            *done = now - site->period_ns / 2;
        for (; (int64_t)(now - *done) >= (int64_t)site->period_ns && is_running(observation);
             *done += site->period_ns)
            fire(observation, &firing);
    }
}

static void script_thread_end(const struct observation *observation)
{
    struct script_thread *thread = thread_at(observation, observation->thread_words[THREAD_SLOT]);
    if (thread->tid == observation->tid)
        __atomic_store_n(&thread->tid, 0, __ATOMIC_RELEASE);
    observation->thread_words[THREAD_SLOT] = 0;
}

struct runtime_event {
    enum script_probe probe;
    const uint64_t *arguments;
};

static void fire_runtime_probe(const struct observation *observation, const void *argument)
{
#define SIGNATURE(identifier, provider, name, arguments) {arguments, sizeof(arguments) - 1},
    static const struct {
        char letters[SCRIPT_ARGUMENT_LIMIT];
        unsigned count;
    } signatures[] = {SCRIPT_PROBES(SIGNATURE)};

    const struct runtime_event *event = argument;
    const struct script_state *state = observation->observer_memory;
    const struct script_site *site = site_at(observation, state->runtime_sites[event->probe]);
    if (site && is_running(observation)) {
        struct firing firing =
            firing_of(observation, site, event->arguments, signatures[event->probe].count);
        firing.signature = signatures[event->probe].letters;
        fire(observation, &firing);
    }
}

static bool api_enabled(enum script_probe probe)
{
    return ((const struct script_state *)observer_memory())->runtime_sites[probe];
}

static void api_fire(enum script_probe probe, const uint64_t *arguments)
{
    observer_run(fire_runtime_probe,
                 &(struct runtime_event){.probe = probe, .arguments = arguments});
}

static bool api_wants_stacks(void)
{
    return program_of(&(struct observation){.observer_memory = observer_memory()})->wants_stacks;
}

static const struct script_api api = {api_enabled, api_fire, api_wants_stacks};

DEFINE_OBSERVER(script) = {
    .id = OBSERVER_SCRIPT,
    .enter = script_enter,
    .leave = script_return,
    .probe = script_probe,
    .tick = script_tick,
    .thread_end = script_thread_end,
    .adapter_api = &api,
};
