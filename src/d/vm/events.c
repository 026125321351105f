/*
 * Turns the agent's events into firings. See events.h for those of system calls.
 *
 * On the usual path a firing finds its site in the function map, and its thread's variables and
 * workspace in the words that the agent keeps for each thread. Locking that workspace is its only
 * atomic operation.
 */

#include "d/vm/events.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "agent/system_call.h"
#include "arch/guest.h"
#include "segment/pages.h"

/* The pointers in the observer's words. The last is to the workspace of a firing in progress. */
enum {
    WORD_THREAD,
    WORD_LAST_WORKSPACE,
    SCRATCH_WORKSPACE = 0
};
enum {
    LOCK_ATTEMPTS = 2000,
    LOCK_PAUSE_NS = 1000 * 1000,
    CATCH_UP_LIMIT = 64
};

/*
 * The machine code runs from here, and not from the shared memory, so that it is part of the agent
 * to whoever asks where a thread is. `native` is NULL if it could not be made executable.
 */
static _Alignas(PAGE_BYTES) uint8_t native_pages[SCRIPT_NATIVE_LIMIT];
static const uint8_t *native;

static const struct script_program *program_of(const struct observation *observation)
{
    return script_program_in(observation->observer_memory);
}

static const struct script_site *site_at(const struct observation *observation, uint32_t site)
{
    return site ? events_site_table_at(observation, site) : NULL;
}

static bool is_running(const struct observation *observation)
{
    const struct script_state *state = observation->observer_memory;
    return __atomic_load_n(&state->running, __ATOMIC_ACQUIRE) && !state->exited;
}

static void raise_to(uint32_t *highest, uint32_t value)
{
    uint32_t seen = *highest;
    while (seen < value && !__atomic_compare_exchange_n(highest, &seen, value, false,
                                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        continue;
}

/* If no slot is free, a second round takes one whose thread is gone, as that of a killed child is.
 */
static __attribute__((noinline)) struct script_thread *
claim_thread(const struct observation *observation)
{
    const struct script_program *program = program_of(observation);
    struct script_counters *counters = script_counters_in(program, observation->observer_memory);
    for (int round = 0; round < 2; round++) {
        for (uint64_t slot = SCRIPT_COMMAND_SLOT + 1; slot < SCRIPT_THREAD_LIMIT; slot++) {
            struct script_thread *thread =
                script_thread_at(program, observation->observer_memory, slot);
            int32_t owner = thread->tid;
            if ((owner && (!round || system_call(SYS_tkill, owner, 0) == 0)) ||
                !__atomic_compare_exchange_n(&thread->tid, &owner, observation->tid, false,
                                             __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
                continue;
            memset(thread->profiled_ns, 0,
                   program->thread_size - offsetof(struct script_thread, profiled_ns));
            thread->pid = observation->pid;
            thread->serial = __atomic_add_fetch(&counters->threads_started, 1, __ATOMIC_RELAXED);
            raise_to(&counters->thread_slots_used, slot + 1);
            observation->thread_words[WORD_THREAD] = (uint64_t)thread;
            return thread;
        }
    }
    return NULL;
}

/* A forked child inherits its parent's words, so the slot's owner is checked each time. */
static inline struct script_thread *own_thread(const struct observation *observation)
{
    struct script_thread *thread = (void *)observation->thread_words[WORD_THREAD];
    return thread && thread->tid == observation->tid ? thread : claim_thread(observation);
}

struct script_thread *events_own_thread(const struct observation *observation)
{
    return own_thread(observation);
}

void events_adopt_thread(const struct observation *observation, struct script_thread *thread)
{
    memset(thread->profiled_ns, 0, sizeof thread->profiled_ns);
    thread->lock_depth = 0;
    thread->tid = observation->tid;
    observation->thread_words[WORD_THREAD] = (uint64_t)thread;
}

static inline bool try_lock(struct script_workspace *workspace)
{
    return !workspace->consumer_waits && !workspace->locked &&
           !__atomic_exchange_n(&workspace->locked, 1, __ATOMIC_ACQUIRE);
}

static inline void unlock(struct script_workspace *workspace)
{
    __atomic_store_n(&workspace->locked, 0, __ATOMIC_RELEASE);
}

/* Half of the ring and of the table are kept free, for whatever one firing may add. */
static inline bool has_room(const struct script_program *program,
                            const struct script_workspace *workspace)
{
    uint64_t unread =
        workspace->ring_head - __atomic_load_n(&workspace->ring_tail, __ATOMIC_ACQUIRE);
    return unread <= program->ring_words / 2 &&
           workspace->partial_words_used <= program->partial_words / 2;
}

/* All workspaces are locked only while that many threads are preempted in a firing, so it waits. */
static struct script_workspace *lock_any_workspace(const struct observation *observation)
{
    const struct script_program *program = program_of(observation);
    uint32_t *used = &((struct script_state *)observation->observer_memory)->workspaces_used;

    for (int attempt = 0; attempt < LOCK_ATTEMPTS && !observer_finished(); attempt++) {
        for (uint32_t i = SCRIPT_COMMAND_SLOT + 1; i < program->workspace_count; i++) {
            struct script_workspace *workspace =
                script_workspace_at(program, observation->observer_memory, i);
            if (!try_lock(workspace))
                continue;
            raise_to(used, i + 1);
            return workspace;
        }
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = LOCK_PAUSE_NS});
    }
    return NULL;
}

static bool may_stop_waiting(const void *argument)
{
    const struct observation *observation = argument;
    return !is_running(observation) ||
           has_room(program_of(observation),
                    (const void *)observation->thread_words[WORD_LAST_WORKSPACE]);
}

/*
 * A program that records faster than the command reads waits for it, so that nothing is dropped. It
 * waits without the lock, which the command needs in order to empty the table. `held` is a
 * workspace that is locked but has no room, or NULL.
 */
static __attribute__((noinline)) struct script_workspace *
lock_workspace_slowly(const struct observation *observation, struct script_workspace *held)
{
    while (held || (held = lock_any_workspace(observation))) {
        observation->thread_words[WORD_LAST_WORKSPACE] = (uint64_t)held;
        if (has_room(program_of(observation), held))
            break;
        unlock(held);
        held = NULL;
        if (!observer_await(may_stop_waiting, observation) || !is_running(observation))
            break;
    }
    return held;
}

static inline struct script_workspace *lock_workspace(const struct observation *observation)
{
    /* It is still locked if a signal handler jumped out of the last firing. */
    if (observation->scratch[SCRATCH_WORKSPACE])
        return (void *)observation->scratch[SCRATCH_WORKSPACE];
    struct script_workspace *last = (void *)observation->thread_words[WORD_LAST_WORKSPACE];
    if (!last || !try_lock(last))
        return lock_workspace_slowly(observation, NULL);
    return has_room(program_of(observation), last) ? last
                                                   : lock_workspace_slowly(observation, last);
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
                           .interrupted = NULL,
                           .timestamp = 0,
                           .address = site->address,
                           .place = FIRED_AT_OTHER,
                           .pid = observation->pid,
                           .tid = observation->tid};
}

static inline __attribute__((always_inline)) void fire_with(const struct observation *observation,
                                                            struct script_thread *thread,
                                                            const struct firing *firing)
{
    const struct script_program *program = program_of(observation);
    struct script_workspace *workspace = thread ? lock_workspace(observation) : NULL;
    if (!workspace) {
        if (is_running(observation))
            vm_drop(observation->observer_memory, DROP_FIRING);
        return;
    }
    observation->scratch[SCRATCH_WORKSPACE] = (uint64_t)workspace;

    struct vm vm;
    vm.program = program;
    vm.observer_memory = observation->observer_memory;
    vm.thread = thread;
    vm.workspace = workspace;
    vm.firing = firing;
    vm.sites = vm.observer_memory + program->site_table;
    vm.native = native;
    vm.in_command = false;
    int signal = vm_fire(&vm);

    observation->scratch[SCRATCH_WORKSPACE] = 0;
    unlock(workspace);
    if (signal)
        system_call(SYS_tgkill, firing->pid, firing->tid, signal);
}

static inline __attribute__((always_inline)) void fire(const struct observation *observation,
                                                       const struct firing *firing)
{
    fire_with(observation, own_thread(observation), firing);
}

void events_fire(const struct observation *observation, uint32_t site, const uint64_t *arguments,
                 unsigned count)
{
    if (site && is_running(observation)) {
        struct firing firing = firing_of(observation, site_at(observation, site), arguments, count);
        fire(observation, &firing);
    }
}

void events_fire_in_lock(const struct observation *observation, uint32_t site,
                         const uint64_t arguments[3])
{
    if (site && is_running(observation)) {
        struct firing firing = firing_of(observation, site_at(observation, site), arguments, 3);
        firing.place = FIRED_IN_LOCK;
        fire(observation, &firing);
    }
}

void events_fire_late(const struct observation *observation, uint32_t site, uint64_t timestamp)
{
    if (site && is_running(observation)) {
        struct firing firing = firing_of(observation, site_at(observation, site), NULL, 0);
        firing.timestamp = timestamp;
        fire(observation, &firing);
    }
}

void events_fire_for(const struct observation *observation, struct script_thread *thread,
                     uint32_t site, uint64_t first, uint64_t second)
{
    struct firing firing = {.site = site_at(observation, site),
                            .arguments = (uint64_t[]){first, second},
                            .argument_count = 2,
                            .place = FIRED_BY_PROXY,
                            .pid = thread->pid,
                            .tid = thread->tid};
    if (site && is_running(observation))
        fire_with(observation, thread, &firing);
}

static inline __attribute__((always_inline)) struct script_function_sites
sites_of(const struct observation *observation, uint32_t function)
{
    const struct script_function_sites *map =
        (const void *)((uint8_t *)observation->observer_memory +
                       program_of(observation)->functions);
    uint32_t serial = function & FUNCTION_SERIAL_MASK;
    if (function & FUNCTION_DEFINED || serial >= SCRIPT_FUNCTION_LIMIT || !is_running(observation))
        return (struct script_function_sites){0};
    return map[serial];
}

static void script_enter(const struct observation *observation, uint32_t function)
{
    struct script_function_sites sites = sites_of(observation, function);
    if (sites.entry) {
        struct firing firing = firing_of(observation, site_at(observation, sites.entry), NULL, 0);
        firing.place = FIRED_AT_ENTRY;
        fire(observation, &firing);
    }
    if (sites.lock_function && observation->registers)
        lock_events_entry(observation, function & FUNCTION_SERIAL_MASK, sites.lock_function);
}

static void script_return(const struct observation *observation, uint32_t function)
{
    struct script_function_sites sites = sites_of(observation, function);
    const struct script_site *site = site_at(observation, sites.leave);
    const struct registers *from = observation->registers;
    if (sites.lock_function)
        lock_events_return(observation);
    if (!site)
        return;
    uint64_t arguments[] = {from ? from->argument : 0, from ? registers_result(from, 0) : 0,
                            from ? registers_result(from, 1) : 0};
    struct firing firing =
        firing_of(observation, site, arguments, sizeof arguments / sizeof *arguments);
    firing.address += arguments[0];
    firing.place = FIRED_AT_RETURN;
    fire(observation, &firing);
}

static void script_probe(const struct observation *observation, uint32_t argument)
{
    events_fire(observation, argument, NULL, 0);
}

/* The kernel's tick has its own rate, so each probe fires once for each of its periods gone by. */
static void script_tick(const struct observation *observation, const struct dwarf_registers *at,
                        bool in_kernel)
{
    const struct script_state *state = observation->observer_memory;
    if (!state->profile_sites[0] || !is_running(observation))
        return;
    struct script_thread *thread = own_thread(observation);
    uint64_t now = observer_cpu_time();
    /* Scripts only test the kernel's address, which is not known, against zero. */
    uint64_t arguments[] = {in_kernel ? UINT64_MAX : 0, in_kernel ? 0 : at->pc};

    for (int i = 0; thread && i < SCRIPT_PROFILE_LIMIT && state->profile_sites[i]; i++) {
        const struct script_site *site = site_at(observation, state->profile_sites[i]);
        uint64_t *done = &thread->profiled_ns[i];
        struct firing firing = firing_of(observation, site, arguments, 2);
        firing.address = at->pc;
        firing.interrupted = at;
        if (!*done || (int64_t)(now - *done) > (int64_t)(CATCH_UP_LIMIT * site->period_ns))
            *done = now - site->period_ns / 2;
        for (; (int64_t)(now - *done) >= (int64_t)site->period_ns && is_running(observation);
             *done += site->period_ns)
            fire(observation, &firing);
    }
}

static void script_thread_end(const struct observation *observation)
{
    struct script_thread *thread = (void *)observation->thread_words[WORD_THREAD];
    if (thread && thread->tid == observation->tid)
        script_free_thread(thread);
    observation->thread_words[WORD_THREAD] = 0;
}

/* In another PID namespace the path would be some other process's, so the file is checked first. */
static void share_variables(void *observer_memory)
{
    const struct script_program *program = script_program_in(observer_memory);
    struct script_sharing *sharing = &((struct script_state *)observer_memory)->sharing;
    char *start = (char *)observer_memory + program->counters;
    struct stat status = {0};
    if (!*sharing->path || system_call(SYS_newfstatat, AT_FDCWD, sharing->path, &status) < 0 ||
        status.st_dev != sharing->device || status.st_ino != sharing->inode)
        return;
    long file = system_call(SYS_openat, AT_FDCWD, sharing->path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return;
    sharing->has_succeeded =
        system_call(SYS_mmap, start, program->shared_size, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_FIXED, file, sharing->offset) == (long)start;
    system_call(SYS_madvise, start, program->shared_size, MADV_DONTDUMP);
    system_call(SYS_close, file);
}

static void script_start(void *observer_memory)
{
    const struct script_program *program = script_program_in(observer_memory);
    share_variables(observer_memory);
    if (!program->native_size)
        return;
    memcpy(native_pages, (const uint8_t *)program + program->native, program->native_size);
    if (system_call(SYS_mprotect, native_pages, program->native_size, PROT_READ | PROT_EXEC) == 0)
        native = native_pages;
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
    struct script_state *state = observer_memory();
    if (!state->adapter_has[probe])
        state->adapter_has[probe] = true;
    return state->runtime_sites[probe];
}

static void api_fire(enum script_probe probe, const uint64_t *arguments)
{
    observer_run(fire_runtime_probe,
                 &(struct runtime_event){.probe = probe, .arguments = arguments});
}

static bool api_wants_stacks(void)
{
    return script_program_in(observer_memory())->wants_stacks;
}

static const struct script_api api = {api_enabled, api_fire, api_wants_stacks};

DEFINE_OBSERVER(script) = {
    .name = "script",
    .start = script_start,
    .enter = script_enter,
    .leave = script_return,
    .probe = script_probe,
    .tick = script_tick,
    .syscall_entry = syscall_events_entry,
    .syscall_return = syscall_events_return,
    .clone_return = syscall_events_clone_return,
    .exec_return = syscall_events_exec_return,
    .signal_return = syscall_events_signal_return,
    .thread_end = script_thread_end,
    .adapter_api = &api,
};
