#include "runtimes/java/instrument.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtimes/java/classfile/leaf.h"
#include "runtimes/java/classfile/method_label.h"
#include "runtimes/java/inline/keys.h"
#include "runtimes/java/inline/slots.h"
#include "runtimes/java/method_probes.h"
#include "runtimes/java/method_table.h"
#include "runtimes/java/probes.h"
#include "runtimes/java/vm/intrinsics.h"
#include "runtimes/java/vm/method_index.h"

static atomic_bool has_missed_intrinsics;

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
    bool is_left_out = method->access & ACCESS_NATIVE && agent->options & ADAPTER_NO_C_METHODS;
    return !(method->access & (ACCESS_ABSTRACT | ACCESS_BRIDGE)) && !is_left_out &&
           !is_part_of_caller(file, method);
}

static bool needs_delegation(const struct class_method *method)
{
    return span_is(method->name, "loadClass") &&
           span_is(method->descriptor, DELEGATION_DESCRIPTOR) &&
           !(method->access & (ACCESS_STATIC | ACCESS_ABSTRACT | ACCESS_NATIVE));
}

static const char *reason_to_leave_alone(const struct class_file *file,
                                         const struct class_method *method)
{
    if (intrinsics_include(file, method))
        return "the JIT may replace it with an intrinsic, and its callers cannot count it";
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
    bool has_thunk = method && method->access & ACCESS_NATIVE && !intrinsics_include(file, method);
    uint32_t cost_ps = has_thunk ? 0 : probes_cost_ps();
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

/* Defines the method. Returns whether anyone listens to its probes. */
static bool enrol(struct writer *storage, const struct class_file *file,
                  const struct class_method *method, uint32_t id)
{
    uint32_t function = method_table_functions[id] = define(storage, file, method, NULL);
    keys_add(id, function);
    bool scripted = method_probes_wanted() && method_table_add_names(id, file, method);
    if (intrinsics_include(file, method))
        method_table_kinds[id] = METHOD_INTRINSIC;
    else if (method->access & ACCESS_SYNCHRONIZED)
        method_table_kinds[id] = METHOD_SYNCHRONIZED;
    return function || scripted;
}

/* With --time-all or an observer, a call must be seen to end when it does. */
static bool counts_as_leaf(const struct class_file *file, const struct class_method *method)
{
    return slots_are_used() && (leaf_is(file, method) || intrinsics_is_native_leaf(file, method));
}

static struct callee name_intrinsic(const struct class_file *file,
                                    const struct class_method *method)
{
    uint32_t id =
        intrinsics_include(file, method) && is_a_row(file, method) ? method_table_new_id() : 0;
    struct writer storage = {0};
    const struct class_method *partner = intrinsics_replaced_with(file, method);
    /* A probe that counts nothing still keeps the partner's own probes from vanishing. */
    bool is_wanted = id && (enrol(&storage, file, method, id) ||
                            (partner && define(&storage, file, partner, NULL)));
    free(storage.data);
    return (struct callee){.id = is_wanted ? id : 0, .is_leaf = counts_as_leaf(file, method)};
}

void instrument_begin(void)
{
    has_missed_intrinsics = false;
    intrinsics_begin(name_intrinsic);
}

void instrument_end(void)
{
    intrinsics_end();
}

/* If the probes of the intrinsics that the method calls do not fit, it goes without them. */
static const char *draft(struct rewriter *rewriter, const struct class_method *method,
                         struct probe_plan plan)
{
    const char *refusal = rewriter_draft(rewriter, method, plan);
    if (!refusal || !plan.callees)
        return refusal;
    if (!atomic_exchange(&has_missed_intrinsics, true))
        agent_note(
            "The counts of Java's intrinsics leave out the calls from methods that are too long "
            "for more probes, such as %.*s.%.*s.",
            SPAN_FORMAT(rewriter->file->name), SPAN_FORMAT(method->name));
    plan.callees = NULL;
    return rewriter_draft(rewriter, method, plan);
}

/* Returns whether the method got probes of its own, or will get a thunk. */
static bool measure_method(struct rewriter *rewriter, struct writer *storage,
                           const struct class_method *method, struct probe_plan plan)
{
    const struct class_file *file = rewriter->file;
    if (!is_a_row(file, method) ||
        (intrinsics_include(file, method) && intrinsics_counted_by_callers(file, method)))
        return false;
    bool is_native = method->access & ACCESS_NATIVE;
    const char *refusal = reason_to_leave_alone(file, method);
    if (!refusal && !(plan.id = method_table_new_id()))
        refusal = "the program has loaded more than 16 million methods";
    plan.is_leaf = counts_as_leaf(file, method);
    if (!refusal && !is_native)
        refusal = draft(rewriter, method, plan);
    if (refusal)
        define(storage, file, method, refusal);
    if (refusal || !enrol(storage, file, method, plan.id))
        return false;

    if (is_native || agent->options & ADAPTER_ATTACHED)
        method_index_add(file, method, plan.id);
    if (!is_native)
        rewriter_accept(rewriter, method);
    return true;
}

static bool instrument(struct rewriter *rewriter, bool has_rows)
{
    const struct class_file *file = rewriter->file;
    struct callee *callees = intrinsics_find_references(file);
    struct writer storage = {0};
    bool touched = false;
    for (unsigned i = 0; i < file->method_count; i++) {
        const struct class_method *method = &file->methods[i];
        if (probe_call_is_in(file, method->code.instructions))
            continue;
        struct probe_plan plan = {.delegates = needs_delegation(method)};
        if (layout_calls_any(file, method->code.instructions, callees))
            plan.callees = callees;
        if (has_rows && measure_method(rewriter, &storage, method, plan)) {
            touched = true;
        } else if ((plan.callees || plan.delegates) && !draft(rewriter, method, plan)) {
            rewriter_accept(rewriter, method);
            touched |= plan.callees != NULL;
        }
    }
    free(storage.data);
    free(callees);
    return touched;
}

bool instrument_class(struct rewriter *rewriter)
{
    return instrument(rewriter, true);
}

void instrument_callees_only(struct rewriter *rewriter)
{
    instrument(rewriter, false);
}

void instrument_delegation_only(struct rewriter *rewriter)
{
    const struct class_file *file = rewriter->file;
    for (const struct class_method *method = file->methods;
         method < file->methods + file->method_count; method++)
        if (needs_delegation(method) && !probe_call_is_in(file, method->code.instructions) &&
            !rewriter_draft(rewriter, method, (struct probe_plan){.delegates = true}))
            rewriter_accept(rewriter, method);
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
    struct callee *callees = wanted ? NULL : intrinsics_find_references(file);
    wanted |= callees != NULL;
    free(callees);
    return wanted;
}

bool instrument_is_loader(const struct class_file *file)
{
    for (unsigned i = 0; i < file->method_count; i++)
        if (needs_delegation(&file->methods[i]))
            return true;
    return false;
}

void instrument_refuse_class(const struct class_file *file, const char *reason)
{
    struct writer storage = {0};
    define(&storage, file, NULL, reason);
    free(storage.data);
}
