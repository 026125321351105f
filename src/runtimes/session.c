#include "runtimes/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtimes/key_table.h"
#include "runtimes/lock.h"

enum {
    EVENTS_BETWEEN_CHECKS = 512
};

struct agent_api agent;
unsigned session_number;

static struct agent_api real;
static void (*remove_hooks)(void);
static bool is_recording, has_ended;
static struct key_table texts, rows, notes;

__attribute__((visibility("default"))) adapter_start calltime_adapter_start;

bool calltime_adapter_start(const struct agent_api *api, unsigned trigger,
                            struct registers *registers)
{
    (void)trigger;
    int error = errno; /* a waking thread has yet to read that of its system call */
    bool started = adapter_try_start(api, registers == NULL);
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

static void ignore_name(int32_t tid, const char *name)
{
    (void)tid, (void)name;
}

static void ignore_frames(int32_t tid, const struct interpreter_frames *frames)
{
    (void)tid, (void)frames;
}

static void ignore_work(void)
{
}

static void ignore_probe(enum script_probe probe, const uint64_t *arguments)
{
    (void)probe, (void)arguments;
}

/* Other threads may be calling through these pointers, so each changes in one store. */
static void silence(void)
{
    static const struct script_api silent_script = {.fire = ignore_probe};

    is_recording = false;
    agent.enter = agent.leave = agent.unwind_to = ignore_call;
    agent.suspend = ignore_suspend;
    agent.resume = ignore_resume;
    agent.switch_stack = ignore_switch;
    agent.drop_stack = ignore_drop;
    agent.name_thread = ignore_name;
    agent.show_frames = ignore_frames;
    agent.begin_own_work = agent.end_own_work = ignore_work;
    agent.script = &silent_script;
}

void session_record(bool recording)
{
    is_recording = recording && !has_ended;
    if (is_recording)
        agent = real;
    else
        silence();
}

void session_begin(const struct agent_api *api, void (*unhook)(void))
{
    adapter_lock();
    remove_hooks = unhook;
    agent = real = *api;
    has_ended = false;
    silence();
    key_table_clear(&texts, free);
    key_table_clear(&rows, NULL);
    key_table_clear(&notes, NULL);
    session_number++;
    adapter_unlock();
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
    if (has_ended || !real.finished())
        return has_ended;
    adapter_lock();
    if (real.finished()) { /* the next session may have begun meanwhile */
        has_ended = true;
        silence();
    }
    adapter_unlock();
    return has_ended;
}

bool session_poll(int *countdown)
{
    bool finished = session_finished();
    *countdown = finished ? 0 : EVENTS_BETWEEN_CHECKS;
    if (finished)
        remove_hooks();
    return finished;
}

/* FNV-1a. */
static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static const char *intern(const char *text)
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

const char *session_intern(const char *text)
{
    adapter_lock();
    text = intern(text);
    adapter_unlock();
    return text;
}

static uint32_t define_once(struct definition_request request, uint32_t cost_ps)
{
    struct key key = {(uintptr_t)intern(request.name), (uintptr_t)intern(request.module),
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

uint32_t session_define(struct definition_request request, uint32_t cost_ps)
{
    if (!is_recording)
        return 0;
    adapter_lock();
    uint32_t function = define_once(request, cost_ps);
    adapter_unlock();
    return function;
}

void session_note(const char *text)
{
    adapter_lock();
    struct key key = {.first = (uintptr_t)intern(text)};
    if (!has_ended && !key_table_find(&notes, key) && key_table_add(&notes, key))
        real.note(text);
    adapter_unlock();
}

void session_report_running(int32_t tid, uint32_t *functions, size_t count)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (functions[i])
            functions[kept++] = functions[i];
    if (kept)
        real.report_running(tid, functions, kept);
}
