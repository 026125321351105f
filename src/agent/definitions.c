#include "agent/definitions.h"

#include "agent/calls/memory.h"
#include "segment/filter.h"

enum {
    TEXTS = 4,
    /* A JIT compiler may go on making code for as long as it runs. */
    MAX_CODE_BYTES = 64 << 20
};

static struct definition *store(const char *const texts[TEXTS])
{
    size_t size = sizeof(struct definition);
    for (int i = 0; i < TEXTS; i++)
        size += (texts[i] ? strlen(texts[i]) : 0) + 1;
    struct definition *definition = agent_detached ? NULL : memory_take_for_good(size);
    char *end = definition ? definition->text : NULL;
    for (int i = 0; end && i < TEXTS; i++) {
        size_t length = texts[i] ? strlen(texts[i]) : 0;
        end = (char *)memcpy(end, texts[i], length) + length + 1;
    }
    return definition;
}

static void chain(struct definition *definition)
{
    uint32_t *newest = &agent.segment->newest_note;
    definition->older = __atomic_load_n(newest, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(newest, &definition->older, agent_offset(definition), true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
}

static uint32_t cost_from_ps(uint32_t ps)
{
    return (uint32_t)(((uint64_t)ps << COST_SHIFT) / 1000);
}

uint32_t definitions_add(const struct definition_request *request)
{
    uint64_t matches = 0;
    if (agent_detached)
        return 0;
    bool chosen = filter_chooses(agent.settings.only, agent.settings.skip, request->name,
                                 request->module ? request->module : "", &matches);
    if (matches)
        __atomic_or_fetch(&agent.segment->pattern_matches, matches, __ATOMIC_RELAXED);
    if (!chosen)
        return 0;

    struct definition *definition =
        store((const char *[]){request->name, request->module, request->source, request->refusal});
    if (!definition)
        return 0;
    definition->type = request->type;
    definition->line = request->line;
    definition->callee_cost = cost_from_ps(request->callee_cost_ps);
    definition->caller_cost = cost_from_ps(request->caller_cost_ps);
    definition->unseen_cost = cost_from_ps(request->unseen_cost_ps);
    if (request->refusal) {
        chain(definition);
        return 0;
    }
    bool is_watched =
        filter_matches(agent.settings.watch, request->name, request->module ? request->module : "");
    return FUNCTION_DEFINED | (is_watched ? FUNCTION_WATCHED : 0) |
           (request->always_timed ? FUNCTION_MAY_BLOCK : 0) |
           agent_offset(definition) / DEFINITION_ALIGNMENT;
}

void definitions_note_joined(const char *first, const char *second)
{
    struct definition *note = store((const char *[]){first, second, NULL, NULL});
    if (note) {
        note->type = DEFINITION_NOTE;
        chain(note);
    }
}

void definitions_note(const char *text)
{
    definitions_note_joined(text, NULL);
}

void definitions_add_code(uint64_t address, const struct code_line *lines, uint32_t count)
{
    static size_t used;
    size_t size = sizeof(struct code_lines) + count * sizeof *lines;
    if (agent_finished() || used > MAX_CODE_BYTES)
        return;
    /* An empty description withdraws them all, since their addresses will be used again. */
    if ((used += size) > MAX_CODE_BYTES) {
        definitions_note(
            "Time per line is missing from the end of the run: too much code was compiled.");
        count = 0;
    }
    struct code_lines *code = memory_take_for_good(size);
    if (!code)
        return;
    *code = (struct code_lines){agent.process->newest_code, address, count};
    memcpy(code->lines, lines, count * sizeof *lines);
    publish(agent.process->newest_code, code);
}
