#include "estimate/hidden_work.h"

/* With fewer samples than this, chance alone would often put a function below its floor. */
#define MIN_SAMPLES 8
/* The most of a hook's samples that are its function's. With this, the mean <Total> of Lua, gawk,
 * bash, PHP, xmllint, m4 and objdump is their time alone on Zen 3; no benchmark runs those. */
#define MAX_HIDDEN_SHARE 0.75

struct sums {
    double calls, own_ns; /* as a callee */
    double floor_ns;      /* as a caller */
};

static bool is_native_call(const struct thread_snapshot *snapshot, const struct snapshot_node *node)
{
    uint32_t id = snapshot_function_of(snapshot, node)->id;
    return id && !(id & FUNCTION_DEFINED) && node->parent &&
           snapshot_function_of(snapshot, snapshot_node_at(snapshot, node->parent))->id;
}

/* A tiny callee's own samples may hold a part of the call already. */
static double floor_of(const struct thread_snapshot *snapshot, const struct sums *sums,
                       const struct snapshot_node *node)
{
    const struct snapshot_function *function = snapshot_function_of(snapshot, node);
    const struct sums *callee = &sums[function->code];
    double bare_ns = ns_of(function->agent_costs.bare);
    return (double)node->calls * MAX(bare_ns - callee->own_ns / MAX(callee->calls, 1), 0);
}

static struct snapshot_function *code_of(const struct thread_snapshot *snapshot, uint32_t node)
{
    return snapshot_function_at(
        snapshot, snapshot_function_of(snapshot, snapshot_node_at(snapshot, node))->code);
}

static void restore_calls(struct thread_snapshot *snapshot, double sample_ns)
{
    const struct snapshot_function *first = snapshot_function_at(snapshot, 0);
    g_autofree struct sums *sums = g_new0(struct sums, snapshot->functions->len);
    for (uint32_t i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_function *code = code_of(snapshot, i);
        sums[code - first].calls += (double)snapshot_node_at(snapshot, i)->calls;
        sums[code - first].own_ns = (double)code->samples.ns;
    }
    for (uint32_t i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        if (is_native_call(snapshot, node))
            sums[code_of(snapshot, node->parent) - first].floor_ns +=
                floor_of(snapshot, sums, node);
    }
    for (uint32_t i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        if (!is_native_call(snapshot, node))
            continue;
        struct snapshot_function *caller = code_of(snapshot, node->parent),
                                 *callee = code_of(snapshot, i);
        const struct sums *sum = &sums[caller - first];
        if (sum->floor_ns <= MAX(sum->own_ns, MIN_SAMPLES * sample_ns))
            continue;
        uint64_t lacking =
            (uint64_t)(floor_of(snapshot, sums, node) * (1 - sum->own_ns / sum->floor_ns));
        uint64_t moved = MIN(lacking, callee->samples.stub_ns);
        callee->samples.stub_ns -= moved;
        caller->samples.ns += moved;
    }
}

/* A function with few samples goes by the whole thread. */
static void restore_bodies(struct thread_snapshot *snapshot, double guess_ns)
{
    double all_own_ns = 0, all_ns = 0;
    for (guint i = 0; i < snapshot->functions->len; i++) {
        struct code_samples samples = snapshot_function_at(snapshot, i)->samples;
        all_own_ns += (double)samples.ns;
        all_ns += (double)(samples.ns + samples.stub_ns);
    }
    for (guint i = 0; i < snapshot->functions->len && all_ns; i++) {
        struct code_samples *samples = &snapshot_function_at(snapshot, i)->samples;
        double own_share = ((double)samples->ns + guess_ns * all_own_ns / all_ns) /
                           ((double)(samples->ns + samples->stub_ns) + guess_ns);
        uint64_t moved = (uint64_t)((double)samples->stub_ns * own_share * MAX_HIDDEN_SHARE);
        samples->stub_ns -= moved;
        samples->ns += moved;
    }
}

void hidden_work_restore(struct thread_snapshot *snapshot, double sample_ns, double guess_ns)
{
    restore_bodies(snapshot, guess_ns);
    restore_calls(snapshot, sample_ns);
}
