#include "runtimes/session.h"

#include <stdlib.h>
#include <string.h>

#include "runtimes/key_table.h"

enum {
    EVENTS_BETWEEN_CHECKS = 512,
    PLACEHOLDER = 1
};

struct row {
    uint32_t function;
    char text[]; /* the module, then the name */
};

struct agent_api agent;
unsigned session_number, session_countdown;

static struct agent_api real;
static bool is_recording, has_ended;
static struct key_table rows, notes;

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
    agent.enter = agent.leave = ignore_call;
    agent.suspend = ignore_suspend;
    agent.resume = ignore_resume;
    agent.switch_stack = ignore_switch;
    agent.drop_stack = ignore_drop;
    agent.begin_own_work = agent.end_own_work = ignore_work;
    agent.script = &silent_script;
}

void session_end(void)
{
    has_ended = true;
    session_record(false);
    key_table_clear(&rows, free);
    key_table_clear(&notes, NULL);
}

void session_begin(const struct agent_api *api)
{
    real = *api;
    session_end();
    has_ended = false;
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
    if (!has_ended && real.finished())
        session_end();
    session_countdown = has_ended ? 1 : EVENTS_BETWEEN_CHECKS;
    return has_ended;
}

/* FNV-1a. */
static uint64_t hash_text(const char *text, uint64_t hash)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static bool row_matches(const struct row *row, const struct definition_request *request)
{
    return !strcmp(row->text, request->module) &&
           !strcmp(row->text + strlen(row->text) + 1, request->name);
}

static void remember(struct key key, const struct definition_request *request, uint32_t function)
{
    struct row *row = malloc(sizeof *row + strlen(request->module) + strlen(request->name) + 2);
    struct key_slot *slot = row ? key_table_add(&rows, key) : NULL;
    if (!slot) {
        free(row);
        return;
    }
    row->function = function;
    stpcpy(stpcpy(row->text, request->module) + 1, request->name);
    slot->pointer = row;
}

uint32_t session_define(struct definition_request request, uint32_t cost_ps)
{
    if (!is_recording)
        return PLACEHOLDER;

    /* The third word tells apart the rows whose hashes collide. */
    struct key key = {hash_text(request.name, hash_text(request.module, 0xcbf29ce484222325)) | 1,
                      (uint64_t)request.type << 32 | request.line, 0};
    for (struct key_slot *slot; (slot = key_table_find(&rows, key)); key.third++)
        if (row_matches(slot->pointer, &request))
            return ((struct row *)slot->pointer)->function;

    /* The two events of a call cost alike. The way into the first and out of the second lie in the
     * caller, and the other two halves in the callee. */
    request.callee_cost_ps = request.caller_cost_ps = cost_ps / 2;
    uint32_t function = real.define(&request);
    remember(key, &request, function);
    return function;
}

void session_note(const char *text)
{
    struct key key = {.first = (uintptr_t)text};
    if (!has_ended && !key_table_find(&notes, key) && key_table_add(&notes, key))
        real.note(text);
}
