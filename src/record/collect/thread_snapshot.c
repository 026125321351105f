#include "record/collect/thread_snapshot.h"

#include "record/collect/catalog.h"
#include "record/collect/histograms.h"
#include "record/inject/exec_state.h"

#define MAX_CALLS (1ULL << 44)

/* A span in a function that holds a system call is taken as blocked from this length on. */
enum {
    LIKELY_BLOCKED_NS = 50000
};
enum {
    MAX_WRAPPER_BYTES = 400
};

struct reader {
    struct tally *tally;
    struct image *image;
    const struct thread_record *thread;
    uint64_t most_ns; /* no time can be longer */
};

static uint32_t index_in(GHashTable *table, uint64_t key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, (void *)key)) - 1;
}

struct tally_node *tally_find(const struct tally *tally, uint64_t address)
{
    uint32_t index = index_in(tally->nodes_by_address, address);
    return index == PROFILE_NONE ? NULL : tally_node_at(tally, index);
}

static uint32_t function_entry(struct reader *reader, uint32_t id)
{
    struct tally *tally = reader->tally;
    const struct settings *settings = &reader->image->recording->settings;
    uint32_t entry = index_in(tally->functions_by_id, id);
    if (entry != PROFILE_NONE)
        return entry;
    struct tally_function function = {
        .function = catalog_function(reader->image, id),
        .id = id,
        .agent_costs = id & FUNCTION_DEFINED ? settings->managed_costs : settings->native_costs,
        .runtime_costs = catalog_runtime_costs(reader->image, id),
    };
    if (function.function == PROFILE_NONE)
        return PROFILE_NONE;
    const struct catalog_entry *about =
        catalog_entry_at(reader->image->recording->catalog, function.function);
    function.wraps_syscall =
        about->plan_flags & PLAN_HAS_SYSCALL && about->function.size <= MAX_WRAPPER_BYTES;
    g_array_append_val(tally->functions, function);
    g_hash_table_insert(tally->functions_by_id, GUINT_TO_POINTER(id),
                        GUINT_TO_POINTER(tally->functions->len));
    return tally->functions->len - 1;
}

static uint64_t at_most(struct reader *reader, uint64_t value, uint64_t limit)
{
    reader->image->damaged |= value > limit;
    return value > limit ? 0 : value;
}

static void add_node(struct reader *reader, uint64_t address, const struct node *shared)
{
    struct tally *tally = reader->tally;
    struct node from = *shared;
    struct tally_node node = {
        .address = address,
        .parent = index_in(tally->nodes_by_address, (uint64_t)from.parent),
        .anchor = index_in(tally->nodes_by_address, (uint64_t)from.anchor),
        .entry = from.parent ? function_entry(reader, from.function) : PROFILE_NONE,
        .flags = from.flags,
        .calls = at_most(reader, from.untimed_calls, MAX_CALLS),
        .timed_calls = at_most(reader, from.timed_calls, MAX_CALLS),
        .resumes = at_most(reader, from.resumes, MAX_CALLS),
        .wall_ns = at_most(reader, from.wall_ns, reader->most_ns),
        .off_cpu_ns = at_most(reader, from.off_cpu_ns, reader->most_ns),
    };
    /* An inner lane's root holds only the start of its first hook. */
    if (!from.parent && tally->nodes->len)
        tally->own_work_ns += node.wall_ns;
    if (tally->nodes->len ? node.parent == PROFILE_NONE || node.entry == PROFILE_NONE
                          : !!from.parent)
        return;

    const struct node_samples *samples =
        g_hash_table_lookup(reader->thread->samples->nodes, (void *)address);
    node.samples = samples ? *samples : node.samples;
    node.anchor = node.anchor == PROFILE_NONE ? tally->nodes->len : node.anchor;
    node.calls += node.timed_calls;
    g_array_append_val(tally->nodes, node);
    g_hash_table_insert(tally->nodes_by_address, (void *)address,
                        GUINT_TO_POINTER(tally->nodes->len));
}

/* Finds a cycle in a list, as Brent does: by remembering ever later items. */
struct cycle_guard {
    const void *remembered;
    size_t steps;
};

static bool is_cycle(struct reader *reader, struct cycle_guard *guard, const void *item)
{
    if (item == guard->remembered)
        return reader->image->damaged = true;
    guard->steps++;
    if (!(guard->steps & (guard->steps - 1)))
        guard->remembered = item;
    return false;
}

static void read_nodes(struct reader *reader, const struct lane *lane)
{
    struct image *image = reader->image;
    g_autoptr(GPtrArray) newest_first = g_ptr_array_new();
    struct cycle_guard guard = {0};
    for (struct node *node = image_follow(image, image_read(lane->newest_node));
         node && !is_cycle(reader, &guard, node); node = image_follow(image, node->older))
        g_ptr_array_add(newest_first, node);
    for (guint i = newest_first->len; i--;) {
        uint64_t offset = (uint64_t)((char *)newest_first->pdata[i] - (char *)image->segment);
        add_node(reader, image->segment_address + offset, newest_first->pdata[i]);
    }
}

static void read_shortcuts(struct reader *reader, const struct lane *lane)
{
    uint64_t count = lane->shortcut_mask / SHORTCUT_SIZE + 1;
    const struct shortcut *shortcut =
        count > 1 ? image_at(reader->image, lane->shortcuts, count * SHORTCUT_SIZE) : NULL;
    for (; shortcut && count--; shortcut++) {
        struct tally_node *callee =
            shortcut->caller ? tally_find(reader->tally, (uint64_t)shortcut->callee) : NULL;
        int64_t held = (int64_t)shortcut->granted - MAX(shortcut->credit, 0);
        if (callee && held > 0)
            callee->calls += (uint64_t)held;
    }
}

static void read_latencies(struct reader *reader, const struct lane *lane)
{
    struct image *image = reader->image;
    struct cycle_guard guard = {0};
    for (const struct latencies *from = image_follow(image, image_read(lane->newest_latencies));
         from && !is_cycle(reader, &guard, from); from = image_follow(image, from->older)) {
        uint32_t entry = index_in(reader->tally->functions_by_id, from->function);
        if (entry == PROFILE_NONE)
            continue;
        struct tally_function *function = tally_function_at(reader->tally, entry);
        histograms_read(&function->inclusive, image, &from->inclusive);
        histograms_read(&function->exclusive, image, &from->exclusive);
        function->outermost_ns += MIN(from->outermost_ns, reader->most_ns);
        function->partial_calls += at_most(reader, from->partial_calls, MAX_CALLS);
        if (!function->first_call_ns)
            function->first_call_ns = MIN(from->first_call_ns, reader->most_ns);
    }
}

static struct tally_function *add_latency(struct reader *reader, const struct tally_node *node,
                                          int64_t inclusive, int64_t exclusive)
{
    struct tally_function *function = tally_function_at(reader->tally, node->entry);
    inclusive = CLAMP(inclusive, 0, (int64_t)reader->most_ns);
    histograms_add_value(&function->inclusive, inclusive);
    histograms_add_value(&function->exclusive, MIN(exclusive, inclusive));
    function->outermost_ns += node->flags & NODE_RECURSIVE ? 0 : (uint64_t)inclusive;
    return function;
}

static void read_last_latency(struct reader *reader, struct last_latency last)
{
    const struct tally_node *node = tally_find(reader->tally, (uint64_t)last.node);
    if (node && node->entry != PROFILE_NONE)
        add_latency(reader, node, (int64_t)last.inclusive_ns, (int64_t)last.exclusive_ns);
}

/* The agent never read the CPU clock for a span that did not end; we may have, from outside. */
static uint64_t off_cpu_in_last_span(const struct reader *reader, uint64_t start, uint64_t span,
                                     bool may_block)
{
    const struct thread_record *thread = reader->thread;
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
    struct tally_node *owner = tally_find(reader->tally, (uint64_t)lane->owner);
    uint64_t start = lane->span_start_ns + lane->stolen_ns;
    if (!owner || end_ns <= start || end_ns - start > reader->most_ns)
        return 0;
    bool may_block = owner->entry != PROFILE_NONE &&
                     tally_function_at(reader->tally, owner->entry)->id & FUNCTION_ALWAYS_TIMED;
    owner->wall_ns += end_ns - start;
    owner->off_cpu_ns += off_cpu_in_last_span(reader, start, end_ns - start, may_block);
    owner->flags |= lane->untimed_calls != lane->untimed_before_span ? NODE_MIXED : 0;
    return end_ns - start;
}

/* Does for the calls that are still open what their returns would have. */
static void close_open_calls(struct reader *reader, const struct lane *lane, uint64_t last_span)
{
    const struct settings *settings = &reader->image->recording->settings;
    const struct call_costs *costs =
        reader->image->runtime ? &settings->managed_costs : &settings->native_costs;
    uint64_t bytes = (uint64_t)lane->top - (uint64_t)lane->frames;
    const struct frame *frames =
        bytes < UINT32_MAX ? image_at(reader->image, lane->frames, bytes + sizeof *frames) : NULL;
    const struct tally_node *owner = tally_find(reader->tally, (uint64_t)lane->owner);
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
        owner = tally_find(reader->tally, (uint64_t)frame.outer_owner);
    }
}

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static void subtract(struct tally *tally, const struct tally *baseline)
{
    for (guint i = 0; i < baseline->nodes->len; i++) {
        const struct tally_node *before = tally_node_at(baseline, i);
        struct tally_node *node = tally_find(tally, before->address);
        if (!node)
            continue;
        node->calls = less(node->calls, before->calls);
        node->timed_calls = MIN(less(node->timed_calls, before->timed_calls), node->calls);
        node->resumes = less(node->resumes, before->resumes);
        node->wall_ns = less(node->wall_ns, before->wall_ns);
        node->off_cpu_ns = less(node->off_cpu_ns, before->off_cpu_ns);
    }
    for (guint i = 0; i < baseline->functions->len; i++) {
        const struct tally_function *before = tally_function_at(baseline, i);
        uint32_t entry = index_in(tally->functions_by_id, before->id);
        struct tally_function *function =
            entry == PROFILE_NONE ? NULL : tally_function_at(tally, entry);
        if (!function)
            continue;
        histograms_subtract(&function->inclusive, &before->inclusive);
        histograms_subtract(&function->exclusive, &before->exclusive);
        function->outermost_ns = less(function->outermost_ns, before->outermost_ns);
        function->first_call_ns = 0;
    }
    tally->own_work_ns = less(tally->own_work_ns, baseline->own_work_ns);
}

static const struct running_report *find_running_report(struct reader *reader)
{
    struct image *image = reader->image;
    const struct process *process = image_follow(image, reader->thread->shared->process);
    struct cycle_guard guard = {0};
    for (const struct running_report *report =
             process ? image_follow(image, image_read(process->newest_running)) : NULL;
         report && !is_cycle(reader, &guard, report); report = image_follow(image, report->older))
        if (report->tid == reader->thread->shared->tid)
            return report;
    return NULL;
}

/* Until a thread's first event its time is in the root. A runtime may have said where it was. */
static void add_running_calls(struct reader *reader, uint64_t end_ns)
{
    struct tally *tally = reader->tally;
    const struct running_report *report = tally->nodes->len ? find_running_report(reader) : NULL;
    uint32_t count = report ? image_read(report->count) : 0, innermost = 0;
    if (!count ||
        !image_at_offset(reader->image, (uint64_t)((char *)report - (char *)reader->image->segment),
                         sizeof *report + count * sizeof *report->functions))
        return;
    for (uint32_t i = 0, entry;
         i < count && (entry = function_entry(reader, report->functions[i])) != PROFILE_NONE; i++) {
        struct tally_node node = {
            .parent = innermost, .anchor = tally->nodes->len, .entry = entry, .resumes = 1};
        tally_function_at(tally, entry)->partial_calls++;
        innermost = tally->nodes->len;
        g_array_append_val(tally->nodes, node);
    }

    struct tally_node *root = tally_node_at(tally, 0), *node = tally_node_at(tally, innermost);
    uint64_t until_ns = reader->thread->shared->lane.first_call_at_ns ?: end_ns;
    uint64_t ns = MIN(less(until_ns, reader->image->recording->measured_from_ns), root->wall_ns);
    uint64_t off_cpu_ns =
        ns ? (uint64_t)((double)root->off_cpu_ns * (double)ns / (double)root->wall_ns) : 0;
    root->wall_ns -= ns;
    root->off_cpu_ns = less(root->off_cpu_ns, off_cpu_ns);
    node->wall_ns += ns;
    node->off_cpu_ns += off_cpu_ns;
    node->samples.user_us = root->samples.user_us;
    node->samples.sys_us = root->samples.sys_us;
}

static void clear_function(void *item)
{
    struct tally_function *function = item;
    histograms_clear(&function->inclusive);
    histograms_clear(&function->exclusive);
}

struct tally *tally_read(const struct thread_record *thread, uint64_t end_ns,
                         enum tally_purpose purpose)
{
    struct image *image = thread->process->image;
    const struct thread *shared = thread->shared;
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){g_array_new(FALSE, FALSE, sizeof(struct tally_node)),
                            g_array_new(FALSE, FALSE, sizeof(struct tally_function)),
                            g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL), 0};
    g_array_set_clear_func(tally->functions, clear_function);
    struct reader reader = {tally, image, thread,
                            2 * (recording_now(image->recording) - image->recording->started_ns)};

    bool running = shared->state == THREAD_RUNNING,
         waiting = shared->muted || shared->request.state != REQUEST_IDLE;
    const struct lane *next = &shared->lane;
    for (int level = 0; next && level < TALLY_MAX_LANES; level++) {
        struct lane lane = *next;
        next = image_follow(image, lane.inner);
        read_nodes(&reader, &lane);
        read_shortcuts(&reader, &lane);
        read_latencies(&reader, &lane);
        read_last_latency(&reader, lane.last_latency);
        tally->own_work_ns += MIN(lane.own_work_ns, reader.most_ns);
        if (!running || (level && lane.top == lane.frames))
            continue;
        bool interrupted = next && next->top != next->frames;
        uint64_t last_span = end_last_span(&reader, &lane,
                                           interrupted ? next->taken_over_ns
                                           : waiting   ? 0
                                                       : end_ns);
        if (purpose == TALLY_FINAL)
            close_open_calls(&reader, &lane, last_span);
    }
    if (purpose == TALLY_FINAL && thread->baseline)
        subtract(tally, thread->baseline);
    if (purpose == TALLY_FINAL)
        add_running_calls(&reader, end_ns);
    return tally;
}

void tally_free(struct tally *tally)
{
    g_array_unref(tally->nodes);
    g_array_unref(tally->functions);
    g_hash_table_unref(tally->nodes_by_address);
    g_hash_table_unref(tally->functions_by_id);
    g_free(tally);
}
