/*
 * A thread's *delay* is the part of its life that is not in the profile: calltime's cost in it, and
 * what it has waited for the recorder. Whoever waits for that thread is delayed too.
 *
 * A wait for a child or for a thread's end is known by the function's name, and is shortened by the
 * share of delay in the lives of those that it can be for. That is exact for children that run one
 * after another, and near for those that run side by side. Who is at the other end of a pipe or a
 * lock is not known, so such a wait is only marked.
 */
#include "estimate/waiting.h"

#include <string.h>

/* A wait is marked if the delay that may be in it is this much of it, and at least MARKED_NS. */
#define MARKED_SHARE  0.1
#define MARKED_NS     5e6
#define WAITING_RATIO 4
/* If the slow calls that were kept have this much of a task's waits, those say when it waited. */
#define KEPT_SHARE 0.9

/* Time off the processor that is in no recorded wait. */
static double unexplained_ns(const struct snapshot_node *node)
{
    return MAX(node->blocked_ns - (double)node->details->waited_ns, 0);
}

void waiting_share_with_uncounted(struct thread_snapshot *snapshot)
{
    if (snapshot->agent_nodes == snapshot->nodes->len)
        return;
    struct family {
        uint32_t head; /* the nearest counted node */
        double cpu_ns, unexplained_ns;
    };
    g_autofree struct family *families = g_new0(struct family, snapshot->nodes->len);
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        families[i].head = node->flags & NODE_UNCOUNTED ? families[node->parent].head : i;
        families[families[i].head].cpu_ns += node->cpu_ns;
        families[families[i].head].unexplained_ns += unexplained_ns(node);
    }
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        const struct family *family = &families[families[i].head];
        if (family->cpu_ns > 0)
            node->blocked_ns +=
                family->unexplained_ns * node->cpu_ns / family->cpu_ns - unexplained_ns(node);
    }
}

double waiting_remove_preemption(struct thread_snapshot *snapshot, const struct groups *groups)
{
    struct group_sums {
        double cost_ns, unexplained_ns;
    };
    struct function_sums {
        double removed_ns, left_ns;
    };
    g_autofree struct group_sums *sums = g_new0(struct group_sums, groups->count);
    g_autofree struct function_sums *functions =
        g_new0(struct function_sums, snapshot->functions->len + 1);
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        sums[groups->of_node[i]].cost_ns += node->cost_ns;
        sums[groups->of_node[i]].unexplained_ns += unexplained_ns(node);
    }
    /* The scheduler preempts in proportion to CPU time, whoever's it is. */
    double removed_ns = 0;
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        const struct group *group = groups_of(groups, i);
        const struct group_sums *sum = &sums[groups->of_node[i]];
        double ns = 0;
        if (group->preempted_ns > 0 && group->cpu_ns > 0 && sum->unexplained_ns > 0)
            ns = unexplained_ns(node) * MIN(group->preempted_ns / sum->unexplained_ns, 1) *
                 MIN(sum->cost_ns / group->cpu_ns, 1);
        node->blocked_ns -= ns;
        removed_ns += ns;
        struct function_sums *function = &functions[MIN(node->entry, snapshot->functions->len)];
        function->removed_ns += ns;
        function->left_ns += node->cpu_ns + node->blocked_ns;
    }
    for (guint i = 0; i < snapshot->functions->len; i++)
        snapshot_function_at(snapshot, i)->estimated |=
            functions[i].removed_ns > 2 * MARKED_SHARE * functions[i].left_ns;
    return removed_ns;
}

enum delay_kind {
    DELAY_OTHER,
    DELAY_CHILD,
    DELAY_THREAD,
    DELAY_SLEEP,
    DELAY_KINDS
};

static enum delay_kind kind_of(const char *name)
{
    static const char *const children[] = {"wait",
                                           "wait3",
                                           "wait4",
                                           "waitid",
                                           "waitpid",
                                           "vfork",
                                           "posix_spawn",
                                           "posix_spawnp",
                                           "posix.wait",
                                           "posix.wait4",
                                           "posix.waitid",
                                           "posix.waitpid",
                                           "posix.system",
                                           "Process.wait",
                                           "Process.wait2",
                                           "Process.waitpid",
                                           "Process.waitpid2",
                                           "Process.waitall",
                                           "Kernel#system",
                                           "Kernel#`",
                                           "java.lang.ProcessImpl.waitFor()",
                                           NULL};
    static const char *const threads[] = {
        "pthread_join", "__pthread_clockjoin_ex",  "thrd_join", "Thread.join", "Thread#join",
        "Thread#value", "java.lang.Thread.join()", NULL};
    if (g_strv_contains(children, name))
        return DELAY_CHILD;
    if (g_strv_contains(threads, name))
        return DELAY_THREAD;
    return strstr(name, "sleep") ? DELAY_SLEEP : DELAY_OTHER;
}

/* A thread, or a main thread through all the programs that its process has executed. */
struct task {
    int64_t pid, parent_pid;
    bool is_main;
    struct lifetime life;
    double blocked_ns[DELAY_KINDS];
    double removed_share[DELAY_KINDS];
    /* Of its waits that were kept as slow calls: when the first began, and their sum. */
    uint64_t first_wait_ns[DELAY_KINDS];
    double kept_ns[DELAY_KINDS];
    bool may_hold_delay; /* in its other waits */
};

static double length_of(const struct lifetime *life)
{
    return life->end_ns > life->start_ns ? (double)(life->end_ns - life->start_ns) : 0;
}

static double delay_of(const struct task *task)
{
    return MAX(length_of(&task->life) - task->life.reported_ns, 0);
}

/* Returns the tasks, and gives each thread its own in `of_thread`. */
static GPtrArray *find_tasks(const struct profile *profile, const struct lifetime *lifetimes,
                             struct task **of_thread)
{
    GPtrArray *tasks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) mains = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->threads->len; i++) {
        const struct profile_thread *thread = profile_thread_at(profile, i);
        const struct profile_process *process = profile_process_at(profile, thread->process);
        bool is_main = thread->tid == process->pid;
        struct task *task = is_main ? g_hash_table_lookup(mains, (void *)process->pid) : NULL;
        if (task) {
            task->life.start_ns = MIN(task->life.start_ns, lifetimes[i].start_ns);
            task->life.end_ns = MAX(task->life.end_ns, lifetimes[i].end_ns);
            task->life.reported_ns += lifetimes[i].reported_ns;
        } else {
            task = g_new(struct task, 1);
            *task = (struct task){process->pid, process->parent_pid, is_main, .life = lifetimes[i]};
            g_ptr_array_add(tasks, task);
            if (is_main)
                g_hash_table_insert(mains, (void *)process->pid, task);
        }
        of_thread[i] = task;
    }
    return tasks;
}

static int youngest_first(const void *a, const void *b)
{
    const struct task *left = *(struct task *const *)a, *right = *(struct task *const *)b;
    return (left->life.start_ns < right->life.start_ns) -
           (left->life.start_ns > right->life.start_ns);
}

static bool can_wait_for(const struct task *task, const struct task *other, enum delay_kind kind)
{
    if (task->kept_ns[kind] >= KEPT_SHARE * task->blocked_ns[kind] &&
        other->life.end_ns < task->first_wait_ns[kind])
        return false;
    return kind == DELAY_CHILD
               ? other->is_main && other->parent_pid == task->pid
               : !other->is_main && other->pid == task->pid && other->life.has_ended;
}

/* The tasks before `index` are younger, and their own delays are known by now. */
static void shorten_waits(const GPtrArray *tasks, guint index)
{
    struct task *task = tasks->pdata[index];
    for (enum delay_kind kind = DELAY_CHILD; kind <= DELAY_THREAD; kind++) {
        double lives_ns = 0, delays_ns = 0;
        for (guint i = 0; task->blocked_ns[kind] > 0 && i < index; i++) {
            const struct task *other = tasks->pdata[i];
            lives_ns += can_wait_for(task, other, kind) ? length_of(&other->life) : 0;
            delays_ns += can_wait_for(task, other, kind) ? delay_of(other) : 0;
        }
        if (delays_ns > 0)
            task->removed_share[kind] = delays_ns / MAX(lives_ns, task->blocked_ns[kind]);
        task->life.reported_ns -= task->removed_share[kind] * task->blocked_ns[kind];
    }
}

static bool may_hold_delay(const GPtrArray *tasks, const struct task *task)
{
    double delay_ns = 0, blocked_ns = task->blocked_ns[DELAY_OTHER];
    for (guint i = 0; blocked_ns >= MARKED_NS && i < tasks->len; i++) {
        const struct task *other = tasks->pdata[i];
        struct lifetime shared = {.start_ns = MAX(task->life.start_ns, other->life.start_ns),
                                  .end_ns = MIN(task->life.end_ns, other->life.end_ns)};
        if (other != task && length_of(&shared) > 0)
            delay_ns += delay_of(other) * length_of(&shared) / length_of(&other->life);
    }
    return delay_ns >= MAX(MARKED_NS, MARKED_SHARE * blocked_ns);
}

static int64_t blocked_in(const struct profile_context *context)
{
    return context->wall_ns - context->user_ns - context->sys_ns;
}

/* For each context, the kind of the outermost known wait that it is in. */
static uint8_t *kinds_of_contexts(const struct profile *profile)
{
    g_autofree uint8_t *of_function = g_new(uint8_t, profile->functions->len + 1);
    uint8_t *kinds = g_new(uint8_t, profile->contexts->len + 1);
    for (guint i = 0; i < profile->functions->len; i++)
        of_function[i] = kind_of(profile_function_at(profile, i)->name);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        kinds[i] = context->parent != PROFILE_NONE && kinds[context->parent]
                       ? kinds[context->parent]
                       : of_function[context->function];
    }
    return kinds;
}

/* A context waits for something if it is off the processor far longer than preemption explains. */
static double waited_in(const struct profile_context *context, enum delay_kind kind,
                        const struct lifetime *lifetimes)
{
    double blocked_ns = (double)blocked_in(context), cpu_ns = (double)context->wall_ns - blocked_ns;
    bool waits = blocked_ns > WAITING_RATIO * cpu_ns * (1 + lifetimes[context->thread].stretch);
    return kind != DELAY_OTHER || waits ? blocked_ns : 0;
}

static void find_kept_waits(const struct profile *profile, struct task **of_thread,
                            const uint8_t *kinds, uint64_t origin_ns)
{
    for (guint i = 0; i < profile->slow_calls->len; i++) {
        const struct profile_slow_call *call = profile_slow_call_at(profile, i);
        const struct profile_context *context = profile_context_at(profile, call->context);
        struct task *task = of_thread[context->thread];
        uint8_t kind = kinds[call->context];
        uint64_t start_ns = origin_ns + (uint64_t)call->start_ns;
        if (!kind || (context->parent != PROFILE_NONE && kinds[context->parent]))
            continue;
        task->first_wait_ns[kind] = MIN(task->first_wait_ns[kind] ?: UINT64_MAX, start_ns);
        task->kept_ns[kind] += (double)call->wall_ns;
    }
}

static void note_unknown_waits(struct profile *profile)
{
    profile_add_note(
        profile, "Some waits may be for threads or processes that calltime slowed, and then hold "
                 "some of its cost. They are marked as estimated.");
}

void waiting_remove_delays(struct profile *profile, const struct lifetime *lifetimes,
                           uint64_t origin_ns)
{
    if (profile->threads->len < 2)
        return;
    g_autofree struct task **of_thread = g_new(struct task *, profile->threads->len);
    g_autoptr(GPtrArray) tasks = find_tasks(profile, lifetimes, of_thread);
    g_autofree uint8_t *kinds = kinds_of_contexts(profile);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        of_thread[context->thread]->blocked_ns[kinds[i]] += waited_in(context, kinds[i], lifetimes);
    }
    find_kept_waits(profile, of_thread, kinds, origin_ns);
    g_ptr_array_sort(tasks, youngest_first);
    for (guint i = 0; i < tasks->len; i++)
        shorten_waits(tasks, i);
    for (guint i = 0; i < tasks->len; i++)
        ((struct task *)tasks->pdata[i])->may_hold_delay = may_hold_delay(tasks, tasks->pdata[i]);

    bool any_unknown = false;
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context *context = profile_context_at(profile, i);
        const struct task *task = of_thread[context->thread];
        double waited_ns = waited_in(context, kinds[i], lifetimes),
               share = task->removed_share[kinds[i]];
        bool is_unknown = kinds[i] == DELAY_OTHER && task->may_hold_delay && waited_ns >= MARKED_NS;
        any_unknown |= is_unknown;
        profile_function_at(profile, context->function)->estimated |=
            is_unknown || waited_ns * share > MARKED_SHARE * (double)context->wall_ns;
        context->wall_ns -= (int64_t)(waited_ns * share);
    }
    if (any_unknown)
        note_unknown_waits(profile);
}
