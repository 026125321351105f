#include "runtimes/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtimes/key_table.h"

enum {
    EVENTS_BETWEEN_CHECKS = 512,
    PLACEHOLDER = 1
};

struct agent_api agent;
unsigned session_number, session_countdown;

static struct agent_api real;
static void (*remove_hooks)(void);
static bool is_recording, has_ended;
static struct key_table texts, rows, notes;

__attribute__((visibility("default"))) adapter_start calltime_adapter_start;

bool calltime_adapter_start(const struct agent_api *api, unsigned trigger,
                            struct registers *registers)
{
    (void)trigger, (void)registers;
    int error = errno; /* a waking thread has yet to read that of its system call */
    bool started = adapter_try_start(api);
    errno = error;
    return started;
}

static void ignore_call(uint32_t function)
{
    (void)function;
}

static void ignore_suspend(uint32_t function, struct call_progress *progress)
{
    (void)function;
    *progress = (struct call_progress){.partial = true};
}

static void ignore_resume(uint32_t function, const struct call_progress *progress)
{
    (void)function, (void)progress;
}

static void ignore_switch(uint64_t from, uint64_t to)
{
    (void)from, (void)to;
}

static void ignore_drop(uint64_t key)
{
    (void)key;
}

static void ignore_work(void)
{
}

static void ignore_probe(enum script_probe probe, const uint64_t *arguments)
{
    (void)probe, (void)arguments;
}

void session_record(bool recording)
{
    static const struct script_api silent_script = {.fire = ignore_probe};

    is_recording = recording && !has_ended;
    agent = real;
    if (is_recording)
        return;
    agent.enter = agent.leave = agent.unwind_to = ignore_call;
    agent.suspend = ignore_suspend;
    agent.resume = ignore_resume;
    agent.switch_stack = ignore_switch;
    agent.drop_stack = ignore_drop;
    agent.begin_own_work = agent.end_own_work = ignore_work;
    agent.script = &silent_script;
}

void session_begin(const struct agent_api *api, void (*unhook)(void))
{
    remove_hooks = unhook;
    real = *api;
    has_ended = false;
    session_record(false);
    key_table_clear(&texts, free);
    key_table_clear(&rows, NULL);
    key_table_clear(&notes, NULL);
    session_number++;
    session_countdown = EVENTS_BETWEEN_CHECKS;
}

bool session_wants_calls(void)
{
    return !(real.options & ADAPTER_SCRIPT) || real.script->wants_stacks();
}

bool session_probe_enabled(enum script_probe probe)
{
    return real.options & ADAPTER_SCRIPT && real.script->enabled(probe);
}

bool session_finished(void)
{
    if (!has_ended && real.finished()) {
        has_ended = true;
        session_record(false);
    }
    session_countdown = has_ended ? 1 : EVENTS_BETWEEN_CHECKS;
    return has_ended;
}

bool session_end_if_finished(void)
{
    if (!session_finished())
        return false;
    remove_hooks();
    return true;
}

/* FNV-1a. */
static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

const char *session_intern(const char *text)
{
    /* The second word tells apart the texts whose hashes collide. */
    struct key key = {.first = hash_text(text) | 1};
    struct key_slot *slot;
    for (; (slot = key_table_find(&texts, key)); key.second++)
        if (!strcmp(slot->pointer, text))
            return slot->pointer;

    char *copy = strdup(text);
    slot = copy ? key_table_add(&texts, key) : NULL;
    if (!slot) {
        free(copy);
        return "?";
    }
    return slot->pointer = copy;
}

uint32_t session_define(struct definition_request request, uint32_t cost_ps)
{
    if (!is_recording)
        return PLACEHOLDER;

    struct key key = {(uintptr_t)session_intern(request.name),
                      (uintptr_t)session_intern(request.module),
                      (uint64_t)request.type << 32 | request.line};
    struct key_slot *slot = key_table_find(&rows, key);
    if (slot)
        return slot->function;

    /* Each of a call's two events costs as much to reach as to return from. The caller pays for
     * reaching the first and returning from the second, and the callee for the rest. */
    request.callee_cost_ps = request.caller_cost_ps = cost_ps / 2;
    uint32_t function = real.define(&request);
    slot = key_table_add(&rows, key);
    if (slot)
        slot->function = function;
    return function;
}

void session_note(const char *text)
{
    struct key key = {.first = (uintptr_t)session_intern(text)};
    if (!has_ended && !key_table_find(&notes, key) && key_table_add(&notes, key))
        real.note(text);
}
