/* What the files that turn the agent's events into firings share. None is part of the command. */
#pragma once

#include "agent/observer.h"
#include "d/vm/vm.h"

#pragma GCC visibility push(hidden)

/* events.c */

static inline struct script_state *events_state(const struct observation *observation)
{
    return observation->observer_memory;
}

/* What a site's number, or another of its kind, stands for. */
static inline const void *events_site_table_at(const struct observation *observation, uint32_t site)
{
    const uint8_t *memory = observation->observer_memory;
    return memory + script_program_in(memory)->site_table + site * 8ull;
}

static inline struct script_thread *events_next_thread(const struct observation *observation,
                                                       struct script_thread *thread)
{
    void *memory = observation->observer_memory;
    return script_next_thread(script_program_in(memory), memory, thread);
}

/* The slot with the calling thread's variables, or NULL if there are too many threads. */
struct script_thread *events_own_thread(const struct observation *observation);
/* Makes a slot that an earlier program of this process used the calling thread's. */
void events_adopt_thread(const struct observation *observation, struct script_thread *thread);
/* Does nothing for site 0. */
void events_fire(const struct observation *observation, uint32_t site, const uint64_t *arguments,
                 unsigned count);
/* The same for a probe of the plockstat provider. */
void events_fire_in_lock(const struct observation *observation, uint32_t site,
                         const uint64_t arguments[3]);
/* The same for what happened at an earlier time. */
void events_fire_late(const struct observation *observation, uint32_t site, uint64_t timestamp);
/* The same in the name of another thread, which must be waiting or dead. It has one argument or
 * two. */
void events_fire_for(const struct observation *observation, struct script_thread *thread,
                     uint32_t site, uint64_t first, uint64_t second);

/* syscall_events.c: the operations of struct observer. */

void syscall_events_entry(const struct observation *observation);
void syscall_events_return(const struct observation *observation);
void syscall_events_clone_return(const struct observation *observation,
                                 const struct clone_note *note);
void syscall_events_exec_return(const struct observation *observation);
void syscall_events_signal_return(const struct observation *observation);

/* proc_events.c: the same events, for the proc provider. */

enum {
    SYSCALL_ARGUMENT_COUNT = 6
};

struct syscall {
    uint32_t number;
    uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
};

void proc_events_entry(const struct observation *observation, struct script_thread *thread,
                       const struct syscall *call);
void proc_events_return(const struct observation *observation, const struct syscall *call,
                        int64_t result);
void proc_events_clone_return(const struct observation *observation, struct script_thread *thread,
                              const struct clone_note *note, int64_t result);
void proc_events_exec_return(const struct observation *observation, struct script_thread *thread);

/* sysinfo_events.c. `flags` are those of a clone. */

void sysinfo_events_return(const struct observation *observation, uint32_t number, uint64_t flags,
                           int64_t result);

/* lock_events.c: the plockstat provider. */

void lock_events_entry(const struct observation *observation, uint32_t serial,
                       uint32_t lock_function);
void lock_events_futex(const struct observation *observation, const struct syscall *call);
void lock_events_return(const struct observation *observation);

#pragma GCC visibility pop
