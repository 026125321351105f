/*
 * For each place in compiled code, HotSpot lists the methods that were inlined there and the
 * position in the bytecode of each. While an agent listens for compiled methods it describes all
 * places, and not only safepoints. The innermost method that is measured gets the place, unless it
 * is in a probe.
 */
#include "runtimes/java/lines.h"

#include <jvmticmlr.h>
#include <pthread.h>
#include <stdlib.h>

#include "runtimes/java/inline/inline_probes.h"
#include "runtimes/java/inline/slots.h"
#include "runtimes/java/method_table.h"
#include "runtimes/key_table.h"

struct method_lines {
    uint32_t function;
    jint count;
    jvmtiLineNumberEntry *entries;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct key_table methods; /* by jmethodID: struct method_lines */
static bool is_describing, tells_probes;

/* The linker defines these. */
extern const char adapter_code[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char adapter_code_end[] __asm__("etext") __attribute__((visibility("hidden")));

static void free_method(void *pointer)
{
    struct method_lines *method = pointer;
    if (method)
        jvm_free_pointee(&method->entries);
    free(method);
}

static struct method_lines *read_method(jmethodID id)
{
    struct method_lines *method = calloc(1, sizeof *method);
    if (method && inline_probes_include(id)) {
        method->function = tells_probes ? CODE_OF_PROBES : 0;
        return method;
    }
    if (method)
        method->function = method_table_functions[method_table_id_of(id)];
    if (method && method->function)
        (*jvmti)->GetLineNumberTable(jvmti, id, &method->count, &method->entries);
    return method;
}

static const struct method_lines *find_method(jmethodID id)
{
    struct key_slot *slot =
        id ? key_table_add(&methods, (struct key){.first = (uintptr_t)id}) : NULL;
    if (slot && !slot->pointer)
        slot->pointer = read_method(id);
    return slot ? slot->pointer : NULL;
}

/* The entries are in no order. */
static uint32_t line_at(const struct method_lines *method, jlocation position)
{
    jvmtiLineNumberEntry best = {.start_location = -1};
    for (jint i = 0; i < method->count; i++)
        if (method->entries[i].start_location <= position &&
            method->entries[i].start_location > best.start_location)
            best = method->entries[i];
    return best.line_number;
}

static struct code_line describe_place(const PCStackInfo *place, const char *code)
{
    struct code_line line = {.end = (const char *)place->pc - code};
    for (jint i = 0; i < place->numstackframes && !line.function; i++) {
        const struct method_lines *method = find_method(place->methods[i]);
        if (method && (line.function = method->function))
            line.line = line_at(method, place->bcis[i] < 0 ? 0 : place->bcis[i]);
    }
    return line;
}

static void describe(const char *code, const jvmtiCompiledMethodLoadInlineRecord *record)
{
    struct code_line *lines = calloc(record->numpcs, sizeof *lines);
    uint32_t count = 0;
    for (jint i = 0; lines && i < record->numpcs; i++) {
        struct code_line line = describe_place(&record->pcinfo[i], code);
        count -= count && lines[count - 1].function == line.function &&
                 lines[count - 1].line == line.line;
        lines[count++] = line;
    }
    if (count)
        agent->describe_code((uintptr_t)code, lines, count);
    free(lines);
}

void lines_describe_probe(const void *code, size_t size)
{
    pthread_mutex_lock(&lock);
    if (is_describing && tells_probes)
        agent->describe_code((uintptr_t)code, &(struct code_line){size - 1, CODE_OF_PROBES, 0}, 1);
    pthread_mutex_unlock(&lock);
}

void lines_describe(const void *code, const void *details)
{
    const jvmtiCompiledMethodLoadRecordHeader *header = details;
    while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
        header = header->next;
    agent->begin_own_work();
    pthread_mutex_lock(&lock);
    if (header && is_describing)
        describe(code, (const jvmtiCompiledMethodLoadInlineRecord *)header);
    pthread_mutex_unlock(&lock);
    agent->end_own_work();
}

void lines_begin(void)
{
    jvmtiCapabilities capabilities = {.can_get_bytecodes = 1, .can_get_line_numbers = 1};
    bool is_wanted = !(agent->options & ADAPTER_SCRIPT) && jvm_is_known_version() &&
                     !(*jvmti)->AddCapabilities(jvmti, &capabilities);
    pthread_mutex_lock(&lock);
    is_describing = is_wanted;
    /* The JVM's own work on reporting an allocation cannot be told from the program's. */
    tells_probes = slots_are_used() && !(agent->options & ADAPTER_ALLOCATIONS);
    pthread_mutex_unlock(&lock);
    lines_describe_probe(adapter_code, (uintptr_t)adapter_code_end - (uintptr_t)adapter_code);
    if (is_wanted)
        (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

void lines_end(void)
{
    pthread_mutex_lock(&lock);
    is_describing = false;
    key_table_clear(&methods, free_method);
    pthread_mutex_unlock(&lock);
}
