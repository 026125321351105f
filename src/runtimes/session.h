/*
 * An adapter's link to the agent, from its start to the detach. A session is begun and set
 * recording by one thread, with no hook in place. Any thread may use the rest.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "segment/adapter.h"
#include "segment/script_probes.h"

#define unlikely(condition) __builtin_expect(!!(condition), false)

/* The module of what has no source file, and the name of the gc row. */
#define BUILT_IN_MODULE "<built-in>"
#define COLLECTION_NAME "garbage collection"

/* A copy, so that an event pays one load for a call. Outside a session its functions do nothing. */
extern struct agent_api agent;
/* Changes whenever the agent's record of open calls starts afresh. Never 0 in a session. */
extern unsigned session_number;

/* Each adapter defines this, for calltime_adapter_start. The thread may not hold the runtime's
 * lock. `is_forced` says that it is not at a trigger, but wherever an attach has found it. */
bool adapter_try_start(const struct agent_api *api, bool is_forced);

/* Begins a session whose events do not reach the agent yet: see session_record. `unhook` removes
 * the adapter's hooks, and is called once the session is over. */
void session_begin(const struct agent_api *api, void (*unhook)(void));
/* Whether events reach the agent. While they do not, every function is defined as 0,
 * so the adapter's cache of numbers must be cleared after each change. */
void session_record(bool recording);

/* False under a D script that asks for no stacks. */
bool session_wants_calls(void);
bool session_probe_enabled(enum script_probe probe);

/* Whether calltime has detached or died. From then on events no longer reach the agent. */
bool session_finished(void);
bool session_poll(int *countdown);

/*
 * For a hook to call at each event. Every few hundred times it looks whether the session has
 * finished, and if so removes the hooks. Threads that run in parallel need a countdown each.
 */
static inline bool session_is_over(int *countdown)
{
    return unlikely(--*countdown < 0) && session_poll(countdown);
}

/* The one copy of a text, which lasts until the next session begins. */
const char *session_intern(const char *text);
/* The agent's define, at most once for each row however often the runtime makes its code anew. */
uint32_t session_define(struct definition_request request, uint32_t cost_ps);
/* The agent's note, at most once for each text. */
void session_note(const char *text);
/* The agent's report_running. It first removes each function 0 from the array. */
void session_report_running(int32_t tid, uint32_t *functions, size_t count);
