#include "record/collect/thread_snapshot.h"

#include "estimate/histograms.h"

#define MAX_CALLS (1ULL << 44)

/* A span in a function that holds a system call is taken as blocked from this length on. */
enum {
    LIKELY_BLOCKED_NS = 50000
};

struct reader {
    struct thread_snapshot *snapshot;
    struct segment_reader *segment;
    const struct thread_source *thread;
    uint64_t max_ns; /* no time can be longer */
};

static uint32_t index_in(GHashTable *table, uint64_t key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, (void *)key)) - 1;
}

static uint32_t function_entry(struct reader *reader, uint32_t id)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    const struct thread_source *thread = reader->thread;
    uint32_t entry = index_in(snapshot->functions_by_id, id);
    if (entry != PROFILE_NONE)
        return entry;
    struct snapshot_function function = {
        .id = id,
        .agent_costs = id & FUNCTION_DEFINED ? thread->managed_costs : thread->native_costs,
    };
    if (!thread->describe(thread->self, &function))
        return PROFILE_NONE;
    g_array_append_val(snapshot->functions, function);
    g_hash_table_insert(snapshot->functions_by_id, GUINT_TO_POINTER(id),
                        GUINT_TO_POINTER(snapshot->functions->len));
    return snapshot->functions->len - 1;
}

static uint64_t at_most(struct reader *reader, uint64_t value, uint64_t limit)
{
    reader->segment->damaged |= value > limit;
    return value > limit ? 0 : value;
}

static void add_node(struct reader *reader, uint64_t address, const struct node *shared)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    struct node from = *shared;
    struct snapshot_node node = {
        .address = address,
        .parent = index_in(snapshot->nodes_by_address, (uint64_t)from.parent),
        .anchor = index_in(snapshot->nodes_by_address, (uint64_t)from.anchor),
        .entry = from.parent ? function_entry(reader, from.function) : PROFILE_NONE,
        .flags = from.flags,
        .calls = at_most(reader, from.untimed_calls, MAX_CALLS),
        .timed_calls = at_most(reader, from.timed_calls, MAX_CALLS),
        .resumes = at_most(reader, from.resumes, MAX_CALLS),
        .wall_ns = at_most(reader, from.wall_ns, reader->max_ns),
        .off_cpu_ns = at_most(reader, from.off_cpu_ns, reader->max_ns),
    };
    /* An inner lane's root holds only the start of its first hook. */
    if (!from.parent && snapshot->nodes->len)
        snapshot->own_work_ns += node.wall_ns;
    if (snapshot->nodes->len ? node.parent == PROFILE_NONE || node.entry == PROFILE_NONE
                             : !!from.parent)
        return;

    const struct node_samples *samples =
        reader->thread->node_samples
            ? g_hash_table_lookup(reader->thread->node_samples, (void *)address)
            : NULL;
    node.samples = samples ? *samples : node.samples;
    node.anchor = node.anchor == PROFILE_NONE ? snapshot->nodes->len : node.anchor;
    node.calls += node.timed_calls;
    g_array_append_val(snapshot->nodes, node);
    g_hash_table_insert(snapshot->nodes_by_address, (void *)address,
                        GUINT_TO_POINTER(snapshot->nodes->len));
}

/* Finds a cycle in a list, as Brent does: by remembering ever later items. */
struct cycle_guard {
    const void *remembered;
    size_t steps;
};

static bool is_cycle(struct reader *reader, struct cycle_guard *guard, const void *item)
{
    if (item == guard->remembered)
        return reader->segment->damaged = true;
    guard->steps++;
    if (!(guard->steps & (guard->steps - 1)))
        guard->remembered = item;
    return false;
}

static void read_nodes(struct reader *reader, const struct lane *lane)
{
    struct segment_reader *segment = reader->segment;
    g_autoptr(GPtrArray) newest_first = g_ptr_array_new();
    struct cycle_guard guard = {0};
    for (struct node *node = segment_follow(segment, segment_load(lane->newest_node));
         node && !is_cycle(reader, &guard, node); node = segment_follow(segment, node->older))
        g_ptr_array_add(newest_first, node);
    for (guint i = newest_first->len; i--;) {
        uint64_t offset = (uint64_t)((char *)newest_first->pdata[i] - (char *)segment->segment);
        add_node(reader, segment->address + offset, newest_first->pdata[i]);
    }
}

static void read_shortcuts(struct reader *reader, const struct lane *lane)
{
    uint64_t count = lane->shortcut_mask / SHORTCUT_SIZE + 1;
    const struct shortcut *shortcut =
        count > 1 ? segment_at(reader->segment, lane->shortcuts, count * SHORTCUT_SIZE) : NULL;
    for (; shortcut && count--; shortcut++) {
        struct snapshot_node *callee =
            shortcut->caller ? snapshot_find(reader->snapshot, (uint64_t)shortcut->callee) : NULL;
        int64_t held = (int64_t)shortcut->granted - MAX(shortcut->credit, 0);
        if (callee && held > 0)
            callee->calls += (uint64_t)held;
    }
}

static void read_histogram(struct segment_reader *segment, struct profile_histogram *into,
                           const struct histogram *from)
{
    const uint64_t *octaves[HISTOGRAM_OCTAVES];
    for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++) {
        uint32_t offset = from->octaves[i];
        octaves[i] =
            offset ? segment_at_offset(segment, offset, HISTOGRAM_STEPS * sizeof **octaves) : NULL;
    }
    segment->damaged |= !histograms_read(into, from, octaves);
}

static void read_latencies(struct reader *reader, const struct lane *lane)
{
    struct segment_reader *segment = reader->segment;
    struct cycle_guard guard = {0};
    for (const struct latencies *from =
             segment_follow(segment, segment_load(lane->newest_latencies));
         from && !is_cycle(reader, &guard, from); from = segment_follow(segment, from->older)) {
        uint32_t entry = index_in(reader->snapshot->functions_by_id, from->function);
        if (entry == PROFILE_NONE)
            continue;
        struct snapshot_function *function = snapshot_function_at(reader->snapshot, entry);
        read_histogram(segment, &function->inclusive, &from->inclusive);
        read_histogram(segment, &function->exclusive, &from->exclusive);
        function->outermost_ns += MIN(from->outermost_ns, reader->max_ns);
        function->partial_calls += at_most(reader, from->partial_calls, MAX_CALLS);
        if (!function->first_call_ns)
            function->first_call_ns = MIN(from->first_call_ns, reader->max_ns);
    }
}

static struct snapshot_function *add_latency(struct reader *reader,
                                             const struct snapshot_node *node, int64_t inclusive,
                                             int64_t exclusive)
{
    struct snapshot_function *function = snapshot_function_at(reader->snapshot, node->entry);
    inclusive = CLAMP(inclusive, 0, (int64_t)reader->max_ns);
    histograms_add_value(&function->inclusive, inclusive);
    histograms_add_value(&function->exclusive, MIN(exclusive, inclusive));
    function->outermost_ns += node->flags & NODE_RECURSIVE ? 0 : (uint64_t)inclusive;
    return function;
}

static void read_last_latency(struct reader *reader, struct last_latency last)
{
    const struct snapshot_node *node = snapshot_find(reader->snapshot, (uint64_t)last.node);
    if (node && node->entry != PROFILE_NONE)
        add_latency(reader, node, (int64_t)last.inclusive_ns, (int64_t)last.exclusive_ns);
}

/* The agent reads the CPU clock only when a span ends, so for the last span we rely on a reading
 * from outside. */
static uint64_t off_cpu_in_last_span(const struct reader *reader, uint64_t start, uint64_t span,
                                     bool may_block)
{
    const struct thread_source *thread = reader->thread;
    if (thread->outside.at_ns <= start)
        return may_block && span >= LIKELY_BLOCKED_NS ? span : 0;
    int64_t off = (int64_t)((thread->outside.at_ns - thread->shared->cpu_read_at_ns) -
                            (thread->outside.cpu_ns - thread->shared->cpu_ns));
    uint64_t known = MIN((uint64_t)MAX(off, 0), span);
    if (!thread->outside.running && start + span > thread->outside.at_ns)
        known += start + span - thread->outside.at_ns;
    return MIN(known, span);
}

static uint64_t end_last_span(struct reader *reader, const struct lane *lane, uint64_t end_ns)
{
    struct snapshot_node *owner = snapshot_find(reader->snapshot, (uint64_t)lane->owner);
    uint64_t start = lane->span_start_ns + lane->stolen_ns;
    if (!owner || end_ns <= start || end_ns - start > reader->max_ns)
        return 0;
    bool may_block =
        owner->entry != PROFILE_NONE &&
        snapshot_function_at(reader->snapshot, owner->entry)->id & FUNCTION_ALWAYS_TIMED;
    owner->wall_ns += end_ns - start;
    owner->off_cpu_ns += off_cpu_in_last_span(reader, start, end_ns - start, may_block);
    owner->flags |= lane->untimed_calls != lane->untimed_before_span ? NODE_MIXED : 0;
    return end_ns - start;
}

/* Does for the calls that are still open what their returns would have. */
static void close_open_calls(struct reader *reader, const struct lane *lane, uint64_t last_span)
{
    const struct thread_source *thread = reader->thread;
    const struct call_costs *costs =
        reader->segment->settings->managed ? &thread->managed_costs : &thread->native_costs;
    uint64_t bytes = (uint64_t)lane->top - (uint64_t)lane->frames;
    const struct frame *frames =
        bytes < UINT32_MAX ? segment_at(reader->segment, lane->frames, bytes + sizeof *frames)
                           : NULL;
    const struct snapshot_node *owner = snapshot_find(reader->snapshot, (uint64_t)lane->owner);
    uint64_t now =
                 (uint64_t)lane_net_ns(lane) + last_span -
                 ((lane->untimed_calls - lane->untimed_before_span) * costs->untimed >> COST_SHIFT),
             callees = (uint64_t)lane->callees_ns;

    for (size_t i = frames ? bytes / sizeof *frames : 0;
         i > 0 && owner && owner->entry != PROFILE_NONE; i--) {
        struct frame frame = frames[i];
        if (!(frame_flags(&frame) & FRAME_TIMED))
            continue;
        uint64_t elapsed = now - (uint64_t)frame.start_ns;
        if (!(frame.flags & FRAME_PARTIAL))
            add_latency(reader, owner, (int64_t)elapsed, (int64_t)(elapsed - callees))
                ->partial_calls++;
        callees = (uint64_t)frame.outer_callees_ns + elapsed - (uint64_t)frame.carried_ns;
        owner = snapshot_find(reader->snapshot, (uint64_t)frame.outer_owner);
    }
}

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static void subtract(struct thread_snapshot *snapshot, const struct thread_snapshot *baseline)
{
    for (guint i = 0; i < baseline->nodes->len; i++) {
        const struct snapshot_node *before = snapshot_node_at(baseline, i);
        struct snapshot_node *node = snapshot_find(snapshot, before->address);
        if (!node)
            continue;
        node->calls = less(node->calls, before->calls);
        node->timed_calls = MIN(less(node->timed_calls, before->timed_calls), node->calls);
        node->resumes = less(node->resumes, before->resumes);
        node->wall_ns = less(node->wall_ns, before->wall_ns);
        node->off_cpu_ns = less(node->off_cpu_ns, before->off_cpu_ns);
    }
    for (guint i = 0; i < baseline->functions->len; i++) {
        const struct snapshot_function *before = snapshot_function_at(baseline, i);
        uint32_t entry = index_in(snapshot->functions_by_id, before->id);
        struct snapshot_function *function =
            entry == PROFILE_NONE ? NULL : snapshot_function_at(snapshot, entry);
        if (!function)
            continue;
        histograms_subtract(&function->inclusive, &before->inclusive);
        histograms_subtract(&function->exclusive, &before->exclusive);
        function->outermost_ns = less(function->outermost_ns, before->outermost_ns);
        function->first_call_ns = 0;
    }
    snapshot->own_work_ns = less(snapshot->own_work_ns, baseline->own_work_ns);
}

static const struct running_report *find_running_report(struct reader *reader)
{
    struct segment_reader *segment = reader->segment;
    const struct process *process = segment_follow(segment, reader->thread->shared->process);
    struct cycle_guard guard = {0};
    for (const struct running_report *report =
             process ? segment_follow(segment, segment_load(process->newest_running)) : NULL;
         report && !is_cycle(reader, &guard, report);
         report = segment_follow(segment, report->older))
        if (report->tid == reader->thread->shared->tid)
            return report;
    return NULL;
}

/* Until a thread's first event its time is in the root. A runtime may have said where it was. */
static void add_running_calls(struct reader *reader, uint64_t end_ns)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    const struct running_report *report = snapshot->nodes->len ? find_running_report(reader) : NULL;
    uint32_t count = report ? segment_load(report->count) : 0, innermost = 0;
    if (!count || !segment_at_offset(reader->segment,
                                     (uint64_t)((char *)report - (char *)reader->segment->segment),
                                     sizeof *report + count * sizeof *report->functions))
        return;
    for (uint32_t i = 0, entry;
         i < count && (entry = function_entry(reader, report->functions[i])) != PROFILE_NONE; i++) {
        struct snapshot_node node = {
            .parent = innermost, .anchor = snapshot->nodes->len, .entry = entry, .resumes = 1};
        snapshot_function_at(snapshot, entry)->partial_calls++;
        innermost = snapshot->nodes->len;
        g_array_append_val(snapshot->nodes, node);
    }

    struct snapshot_node *root = snapshot_node_at(snapshot, 0),
                         *node = snapshot_node_at(snapshot, innermost);
    uint64_t until_ns = reader->thread->shared->lane.first_call_at_ns ?: end_ns;
    uint64_t ns = MIN(less(until_ns, reader->thread->measured_from_ns), root->wall_ns);
    uint64_t off_cpu_ns =
        ns ? (uint64_t)((double)root->off_cpu_ns * (double)ns / (double)root->wall_ns) : 0;
    root->wall_ns -= ns;
    root->off_cpu_ns = less(root->off_cpu_ns, off_cpu_ns);
    node->wall_ns += ns;
    node->off_cpu_ns += off_cpu_ns;
    node->samples.user_us = root->samples.user_us;
    node->samples.sys_us = root->samples.sys_us;
}

struct thread_snapshot *thread_snapshot_read(const struct thread_source *thread, uint64_t end_ns,
                                             enum snapshot_purpose purpose)
{
    struct segment_reader *segment = thread->segment;
    const struct thread *shared = thread->shared;

    struct thread_snapshot *snapshot = thread_snapshot_new();
    struct reader reader = {snapshot, segment, thread, thread->max_ns};

    bool running = shared->state == THREAD_RUNNING,
         waiting = shared->muted || shared->request.state != REQUEST_IDLE;
    const struct lane *next = &shared->lane;
    for (int level = 0; next && level < SNAPSHOT_MAX_LANES; level++) {
        struct lane lane = *next;
        next = segment_follow(segment, lane.inner);
        read_nodes(&reader, &lane);
        read_shortcuts(&reader, &lane);
        read_latencies(&reader, &lane);
        read_last_latency(&reader, lane.last_latency);
        snapshot->own_work_ns += MIN(lane.own_work_ns, reader.max_ns);
        if (!running || (level && lane.top == lane.frames))
            continue;
        bool interrupted = next && next->top != next->frames;
        uint64_t last_span = end_last_span(&reader, &lane,
                                           interrupted ? next->taken_over_ns
                                           : waiting   ? 0
                                                       : end_ns);
        if (purpose == SNAPSHOT_FINAL)
            close_open_calls(&reader, &lane, last_span);
    }
    if (purpose == SNAPSHOT_FINAL && thread->baseline)
        subtract(snapshot, thread->baseline);
    if (purpose == SNAPSHOT_FINAL)
        add_running_calls(&reader, end_ns);
    return snapshot;
}
