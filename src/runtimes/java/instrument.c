#include "runtimes/java/instrument.h"

#include <stdlib.h>

#include "runtimes/java/classfile/method_label.h"
#include "runtimes/java/method_index.h"
#include "runtimes/java/method_probes.h"
#include "runtimes/java/method_table.h"
#include "runtimes/java/probes.h"

static bool is_method(const struct class_file *file, const struct class_method *method,
                      const char *class_name, const char *name)
{
    return span_is(method->name, name) && span_is(file->name, class_name);
}

/*
 * Since JDK 21, some methods that were native only lead to private ones. Those count as part of
 * them, so that the time is in the same row on every version.
 */
static bool is_part_of_caller(const struct class_file *file, const struct class_method *method)
{
    return is_method(file, method, "java/lang/Thread", "sleep0") ||
           is_method(file, method, "java/lang/Thread", "sleepNanos") ||
           is_method(file, method, "java/lang/Thread", "sleepNanos0") ||
           is_method(file, method, "java/lang/Thread", "yield0") ||
           is_method(file, method, "java/lang/Object", "wait0");
}

/* A bridge is the compiler's forwarder to the real method of the same name. */
static bool is_a_row(const struct class_file *file, const struct class_method *method)
{
    return !(method->access & (ACCESS_ABSTRACT | ACCESS_BRIDGE)) &&
           !is_part_of_caller(file, method) && !probe_call_begins(file, method->code.instructions);
}

static const char *reason_to_leave_alone(const struct class_file *file,
                                         const struct class_method *method)
{
    /* park has the annotation, but no compiler replaces it, and it is where locks wait. */
    if (method->intrinsic && !is_method(file, method, "jdk/internal/misc/Unsafe", "park"))
        return "the JIT may replace it with an intrinsic, probes and all";
    if (span_is(method->name, "finalize") && method->code.instructions.size == 1)
        return "with probes in an empty finalize, the JVM would finalize every instance";
    return NULL;
}

static uint32_t define(struct writer *storage, const struct class_file *file,
                       const struct class_method *method, const char *refusal)
{
    struct method_label label;
    if (!agent_wants_calls() || !method_label_make(&label, storage, file, method))
        return 0;
    /* Each probe costs as much to reach as to return from. The caller pays for reaching the first
     * and returning from the second, and the callee for the rest. A thunk's probes are plain calls.
     */
    uint32_t cost_ps = method && !(method->access & ACCESS_NATIVE) ? probes_cost_ps() : 0;
    return agent->define(&(struct definition_request){
        .type = DEFINITION_FUNC,
        .module = label.package,
        .name = label.name,
        .source = label.source,
        .line = method ? method->line : 0,
        .refusal = refusal,
        .callee_cost_ps = cost_ps / 2,
        .caller_cost_ps = cost_ps / 2,
    });
}

static bool instrument_method(struct rewriter *rewriter, struct writer *storage,
                              const struct class_method *method)
{
    const struct class_file *file = rewriter->file;
    bool is_native = method->access & ACCESS_NATIVE;
    uint32_t id = 0;
    const char *refusal = reason_to_leave_alone(file, method);
    if (!refusal && !(id = method_table_new_id()))
        refusal = "the program has loaded more than 16 million methods";
    if (!refusal && !is_native)
        refusal = rewriter_draft(rewriter, method, id);

    uint32_t function = define(storage, file, method, refusal);
    if (refusal)
        return false;
    bool scripted = method_probes_wanted() && method_table_add_names(id, file, method);
    if (!function && !scripted)
        return false;
    method_table_functions[id] = function;
    if (is_native || agent->options & ADAPTER_ATTACHED)
        method_index_add(file, method, id);
    if (!is_native)
        rewriter_accept(rewriter, method);
    return true;
}

bool instrument_class(struct rewriter *rewriter)
{
    const struct class_file *file = rewriter->file;
    struct writer storage = {0};
    bool touched = false;
    for (unsigned i = 0; i < file->method_count; i++)
        if (is_a_row(file, &file->methods[i]))
            touched |= instrument_method(rewriter, &storage, &file->methods[i]);
    free(storage.data);
    return touched;
}

/* Only a definition tells whether the filters choose a method. One with no calls makes no row. */
bool instrument_wants_class(const struct class_file *file)
{
    struct writer storage = {0};
    bool wanted = false;
    for (unsigned i = 0; i < file->method_count && !wanted; i++)
        wanted = is_a_row(file, &file->methods[i]) &&
                 (method_probes_wanted() || define(&storage, file, &file->methods[i], NULL));
    free(storage.data);
    return wanted;
}

void instrument_refuse_class(const struct class_file *file, const char *reason)
{
    struct writer storage = {0};
    define(&storage, file, NULL, reason);
    free(storage.data);
}
