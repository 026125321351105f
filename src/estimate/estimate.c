/*
 * Three things are known of a thread's CPU time, each from a source of its own:
 *
 * - spans give the total of each group of nodes (groups.h), exactly, with calltime's cost in it;
 * - samples of the instruction pointer give the share of each function, and that of the stubs and
 *   the agent, with no bias but with no context;
 * - polls of the top frame tell the contexts of one function apart. They are biased, since they
 *   take a stub for its neighbour and never see a closed clone.
 *
 * So think of a table with a row for each group and a column for each function, and one more column
 * for calltime. Polls and call counts give a first guess at each node's cell. Columns and rows are
 * then scaled in turn until both sums hold, which is iterative proportional fitting. Rows come
 * last, so what was measured stays as it was measured.
 *
 * The methods that a JIT compiler has compiled have their columns too, but an interpreter's have
 * none. There the calibrated cost of their events is taken out, at the pace that the agent found
 * during the run. Samples tell the code of those events from the rest, and so correct that cost in
 * each row.
 *
 * Nothing here is fitted to a program. The constants say how much evidence outweighs a guess.
 */
#include "estimate/estimate.h"

#include <math.h>

#include "estimate/fitting.h"
#include "estimate/groups.h"
#include "estimate/hidden_work.h"
#include "estimate/histograms.h"
#include "estimate/latencies.h"
#include "estimate/waiting.h"

enum {
    /* The guess from call counts weighs as much as this many polls, and the guess from both as much
     * as this many samples. A count of n is uncertain by its square root, so each says that a guess
     * is good to within about a half. */
    GUESS_POLLS = 4,
    GUESS_SAMPLES = 4,
    /* No system call takes less than this, of which a few instructions are the wrapper's. */
    WRAPPER_NS = 20
};

/* Where a calibrated cost is as large as the time that it is taken from, the difference means
 * nothing. The guess is then this part of the time, and samples correct it. */
#define MIN_OWN_SHARE 0.1
/* A time counts as measured while the cost that was taken out of it is less than this part. The
 * calibration is good to about a half, so the time is then within 10%. */
#define MAX_MEASURED_COST 0.2

struct cell {
    double hook_cost;   /* calibrated, of the agent's work, which polls see as such */
    double side_cost;   /* calibrated, of stubs and of a runtime's events, which they do not */
    double unseen_cost; /* the part of that which samples do not see either */
    double guess;       /* from call counts alone */
    double polled_ns, no_progress_ns, hook_ns;
    double blocked_weight;
    bool is_fixed; /* its time is measured, and takes no part in the fitting */
};

struct column {
    double median_ns; /* of the timed calls, exclusive */
    double pace;
    double polled_ns;
    double expected, fitted, target;
    struct code_samples samples;
};

/* Sums over one group. */
struct row {
    double guesses, running_polled_ns, blocked_weights, waited_ns, costs;
    double gross, side_costs;
    double overhead, fitted;
    bool has_methods; /* of a runtime */
};

struct estimator {
    struct thread_snapshot *snapshot;
    struct groups groups;
    struct cell *cells;
    struct row *rows;
    bool has_sampled_costs;
    struct column *columns; /* by entry; then the root's, and then calltime's */
    uint32_t *column_of_node;
};

static double ns_of(uint32_t cost)
{
    return (double)cost / (1 << COST_SHIFT);
}

static struct snapshot_node *node_at(const struct estimator *e, uint32_t i)
{
    return snapshot_node_at(e->snapshot, i);
}

static struct row *row_of(const struct estimator *e, uint32_t i)
{
    return &e->rows[e->groups.of_node[i]];
}

static struct column *column_of(const struct estimator *e, uint32_t i)
{
    return &e->columns[e->column_of_node[i]];
}

static struct code_samples samples_of(const struct estimator *e, uint32_t i)
{
    return column_of(e, i)->samples;
}

static double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double untimed_events(const struct snapshot_node *node)
{
    return node->flags & NODE_UNTIMED ? (double)(node->calls + node->resumes - node->timed_calls)
                                      : 0;
}

/* How much dearer a runtime's events were than at their calibration. A function with few samples of
 * its own goes by those of the thread. */
static void find_paces(struct estimator *e)
{
    const struct thread_snapshot *snapshot = e->snapshot;
    double sum = PACE_ONE, count = 1;
    for (guint i = 0; i < snapshot->functions->len; i++) {
        sum += (double)snapshot_function_at(snapshot, i)->paces.sum;
        count += (double)snapshot_function_at(snapshot, i)->paces.count;
    }
    for (guint i = 0; i < snapshot->functions->len; i++) {
        const struct snapshot_function *function = snapshot_function_at(snapshot, i);
        e->columns[i].pace = function->id & FUNCTION_DEFINED
                                 ? ((double)function->paces.sum + GUESS_SAMPLES * sum / count) /
                                       ((double)function->paces.count + GUESS_SAMPLES) / PACE_ONE
                                 : 1;
    }
}

/* The agent's mean costs over a node's calls and resumes. */
static struct call_costs agent_costs_of(const struct snapshot_function *function,
                                        const struct snapshot_node *node)
{
    struct call_costs call = function->agent_costs, resume = function->resume_costs;
    double resumed = share((double)node->resumes, (double)(node->calls + node->resumes));
    return (struct call_costs){(uint32_t)(call.untimed * (1 - resumed) + resume.untimed * resumed),
                               (uint32_t)(call.inner * (1 - resumed) + resume.inner * resumed),
                               (uint32_t)(call.outer * (1 - resumed) + resume.outer * resumed),
                               call.bare};
}

static void add_costs(struct estimator *e, uint32_t i)
{
    const struct snapshot_node *node = node_at(e, i);
    const struct snapshot_function *function = snapshot_function_of(e->snapshot, node);
    double events = (double)(node->calls + node->resumes), untimed = untimed_events(node);
    /* Nearly all the calls of a function by itself are made from this same node. */
    struct cell *cell = &e->cells[i], *caller = node_at(e, node->parent)->entry == node->entry
                                                    ? cell
                                                    : &e->cells[node->parent];

    struct call_costs agent_costs = agent_costs_of(function, node);
    double pace = e->columns[node->entry].pace;
    cell->hook_cost += (events - untimed) * pace * ns_of(agent_costs.inner);
    caller->hook_cost += (events - untimed) * pace * ns_of(agent_costs.outer);
    *(function->id & FUNCTION_DEFINED ? &cell->hook_cost : &cell->side_cost) +=
        untimed * pace * ns_of(agent_costs.untimed);
    cell->side_cost += events * pace * ns_of(function->runtime_costs.inner);
    caller->side_cost += events * pace * ns_of(function->runtime_costs.outer);
    cell->unseen_cost += events * pace * ns_of(function->runtime_costs.unseen) / 2;
    caller->unseen_cost += events * pace * ns_of(function->runtime_costs.unseen) / 2;
    if (node->flags & NODE_UNCOUNTED)
        cell->guess = (double)node->polls.ns + 1;
    else if (node->flags & NODE_UNTIMED)
        cell->guess = events * e->columns[node->entry].median_ns;
}

/* The samples of an interpreter's events in one row or in all, beside what was calibrated. */
struct cost_samples {
    double all_ns, cost_ns;
    double calibrated_ns; /* of the cost that samples can see */
};

/* The samples' cost to the calibrated one. With few of either it stays near `usual`. */
static double cost_factor(struct cost_samples sums, double usual, double guess_ns)
{
    return (sums.cost_ns + guess_ns * usual) / (sums.calibrated_ns + guess_ns);
}

/* Each row is compared with its own samples, so it does not matter if some were lost. But those
 * that cannot see the kernel lie thinly in a row that is often there, and the thread's density
 * holds. */
static void correct_costs(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len;
    g_autofree struct cost_samples *rows = g_new0(struct cost_samples, count);
    struct cost_samples all = {0};
    double samples = 0, user_ns = -(double)e->snapshot->sys_ns;
    for (uint32_t i = 0; i < count; i++) {
        const struct node_polls *polls = &node_at(e, i)->polls;
        const struct cell *cell = &e->cells[i];
        struct cost_samples *row = &rows[e->groups.of_node[i]];
        row->all_ns += (double)polls->sampled_ns;
        row->cost_ns += (double)polls->sampled_cost_ns;
        row->calibrated_ns += MAX(cell->hook_cost + cell->side_cost - cell->unseen_cost, 0);
        all.all_ns += (double)polls->sampled_ns;
        all.cost_ns += (double)polls->sampled_cost_ns;
        samples += polls->samples;
        user_ns += e->groups.all[i].cpu_ns;
    }
    e->has_sampled_costs = all.all_ns > 0;
    if (!e->has_sampled_costs)
        return;

    double density = e->snapshot->samples_kernel ? 0 : MIN(share(all.all_ns, user_ns), 1);
    for (uint32_t i = 0; i < count; i++) {
        rows[i].calibrated_ns *= MAX(share(rows[i].all_ns, e->groups.all[i].cpu_ns), density);
        all.calibrated_ns += rows[i].calibrated_ns;
    }
    double guess_ns = GUESS_SAMPLES * all.all_ns / samples, usual = cost_factor(all, 1, guess_ns);
    for (uint32_t i = 0; i < count; i++) {
        struct cell *cell = &e->cells[i];
        double factor = cost_factor(rows[e->groups.of_node[i]], usual, guess_ns);
        cell->hook_cost *= factor;
        cell->side_cost = cell->unseen_cost + MAX(cell->side_cost - cell->unseen_cost, 0) * factor;
    }
}

/* What a node's own spans hold beyond its untimed callees is a guess at its own time too. */
static void guess_from_spans(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len;
    g_autofree double *below = g_new0(double, count);
    for (uint32_t i = count; i--;) {
        const struct snapshot_node *node = node_at(e, i);
        struct cell *cell = &e->cells[i];
        double cpu = (double)(node->wall_ns - MIN(node->off_cpu_ns, node->wall_ns));
        double own = MAX(cpu - cell->hook_cost - below[i], MIN_OWN_SHARE * cpu);
        cell->guess = MAX(cell->guess + cell->side_cost, own);
        if (i && e->groups.of_node[i] == e->groups.of_node[node->parent])
            below[node->parent] += cell->guess - own;
        row_of(e, i)->guesses += cell->guess + cell->hook_cost;
    }
}

/* Polls cannot tell apart the nodes that share a row of edges, so calls divide their time. */
static void spread_polls(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len;
    g_autofree struct cell *shared = g_new0(struct cell, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct snapshot_node *node = node_at(e, i);
        struct cell *all = &shared[node->callees_of];
        all->guess += (double)node->calls + 1;
        all->polled_ns += (double)node->polls.ns;
        all->no_progress_ns += (double)node->polls.no_progress_ns;
        all->hook_ns += (double)node->polls.hook_ns;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct cell *all = &shared[node_at(e, i)->callees_of];
        double part = ((double)node_at(e, i)->calls + 1) / all->guess;
        e->cells[i].polled_ns = all->polled_ns * part;
        e->cells[i].no_progress_ns = all->no_progress_ns * part;
        e->cells[i].hook_ns = all->hook_ns * part;
        column_of(e, i)->polled_ns += e->cells[i].polled_ns;
    }
}

/* A node keeps the waits that the agent has recorded in it, and polls share out the rest. A thread
 * that makes no calls is waiting, unless samples say that it was computing. */
static void share_blocked_time(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len;
    for (uint32_t i = 0; i < count; i++) {
        struct cell *cell = &e->cells[i];
        double computing =
            (double)samples_of(e, i).ns * share(cell->polled_ns, column_of(e, i)->polled_ns);
        double waited = (double)node_at(e, i)->waited_ns;
        double unexplained = MIN(cell->no_progress_ns, cell->polled_ns - computing) - waited;
        row_of(e, i)->waited_ns += waited;
        /* The small terms only decide where nothing else is known. */
        cell->blocked_weight = MAX(MAX(unexplained, (cell->polled_ns - waited) / 100), 0) +
                               (double)node_at(e, i)->off_cpu_ns * 1e-6;
        row_of(e, i)->blocked_weights += cell->blocked_weight;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct group *group = groups_of(&e->groups, i);
        struct cell *cell = &e->cells[i];
        struct snapshot_node *node = node_at(e, i);
        double known = MIN(row_of(e, i)->waited_ns, group->off_cpu_ns);
        node->blocked_ns = known * share((double)node->waited_ns, row_of(e, i)->waited_ns) +
                           (group->off_cpu_ns - known) *
                               share(cell->blocked_weight, row_of(e, i)->blocked_weights);
        double blocked =
            node->blocked_ns * share(group->polled_ns, group->cpu_ns + group->off_cpu_ns);
        double running = MAX(1 - share(blocked, cell->polled_ns), 0);
        cell->polled_ns *= running;
        cell->hook_ns *= running;
        row_of(e, i)->running_polled_ns += cell->polled_ns;
    }
}

/* Calibration finds hooks in the caches. A program that calls seldom does not, as polls show. On a
 * busy machine a poll may stand for time off the processor, so their share is a limit too. */
static double surely_in_hooks(const struct node_polls *polls, double cpu_ns)
{
    double seen = (double)(polls->hook_ns - polls->stalled_hook_ns);
    double surely = polls->count ? seen - 2 * sqrt(seen * (double)polls->ns / polls->count) : 0;
    return MIN(surely, cpu_ns * share(surely, (double)(polls->ns - polls->no_progress_ns)));
}

/* A node's time before the side costs are taken out. */
static double gross_time(const struct estimator *e, uint32_t i)
{
    const struct group *group = groups_of(&e->groups, i);
    const struct row *row = row_of(e, i);
    const struct cell *cell = &e->cells[i];
    if (group->size == 1)
        return MAX(group->cpu_ns -
                       MAX(cell->hook_cost, surely_in_hooks(&node_at(e, i)->polls, group->cpu_ns)),
                   MIN_OWN_SHARE * group->cpu_ns);
    double polls = group->polls * share(row->running_polled_ns, group->polled_ns);
    return group->cpu_ns *
           (polls * share(cell->polled_ns - cell->hook_ns, row->running_polled_ns) +
            GUESS_POLLS * share(cell->guess, row->guesses)) /
           (polls + GUESS_POLLS);
}

/* Instruction counters have no calibrated cost. Samples say what part of each function they took.
 */
static double counting_share(const struct estimator *e, uint32_t i, double usual, double sample_ns)
{
    struct code_samples samples = samples_of(e, i);
    double guess_ns = GUESS_SAMPLES * sample_ns;
    return e->snapshot->counts_instructions
               ? share((double)samples.stub_ns + guess_ns * usual,
                       (double)(samples.ns + samples.stub_ns) + guess_ns)
               : 0;
}

static struct code_samples all_samples(const struct thread_snapshot *snapshot)
{
    struct code_samples all = {.stub_ns = snapshot->agent_ns};
    for (guint i = 0; i < snapshot->functions->len; i++) {
        all.ns += snapshot_function_at(snapshot, i)->samples.ns;
        all.stub_ns += snapshot_function_at(snapshot, i)->samples.stub_ns;
    }
    return all;
}

static double sample_weight_ns(const struct thread_snapshot *snapshot)
{
    struct code_samples all = all_samples(snapshot);
    return share((double)(all.ns + all.stub_ns), (double)snapshot->sample_count);
}

/* What a row's whole cost leaves of its time. */
static double time_after_costs(const struct row *row, const struct group *group)
{
    return MAX(group->cpu_ns - row->costs, MIN_OWN_SHARE * group->cpu_ns);
}

/* No samples will correct the guesses at a runtime's methods. Where polls gave one less than its
 * cost they gave another too much, so the group's whole cost is a limit to their sum. */
static double net_time(const struct estimator *e, const struct row *row, const struct group *group)
{
    if (e->has_sampled_costs && row->fitted > 0)
        return time_after_costs(row, group);
    return row->has_methods ? MIN(row->fitted, time_after_costs(row, group)) : row->fitted;
}

/* Gives each node its gross time and its cost. */
static void weigh_nodes(struct estimator *e)
{
    struct code_samples all = all_samples(e->snapshot);
    double usual_counting = share((double)all.stub_ns, (double)(all.ns + all.stub_ns));
    double sample_ns = sample_weight_ns(e->snapshot);
    for (uint32_t i = 0; i < e->snapshot->nodes->len; i++) {
        struct snapshot_node *node = node_at(e, i);
        struct cell *cell = &e->cells[i];
        node->cpu_ns = gross_time(e, i);
        node->cost_ns =
            cell->hook_cost +
            MAX(cell->side_cost, node->cpu_ns * counting_share(e, i, usual_counting, sample_ns));
        row_of(e, i)->gross += node->cpu_ns;
        row_of(e, i)->side_costs += node->cost_ns - cell->hook_cost;
        row_of(e, i)->costs += node->cost_ns;
    }
}

/* Polls have taken the agent's work out of the gross times, though only roughly. Where samples have
 * given the whole cost, the side costs are whatever is left of it. */
static double side_cost_of(const struct estimator *e, uint32_t i)
{
    const struct row *row = row_of(e, i);
    double left = MAX(row->gross - time_after_costs(row, groups_of(&e->groups, i)), 0);
    return (node_at(e, i)->cost_ns - e->cells[i].hook_cost) *
           (e->has_sampled_costs ? share(left, row->side_costs) : 1);
}

static void make_first_guess(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len;
    weigh_nodes(e);
    for (uint32_t i = 0; i < count; i++) {
        struct snapshot_node *node = node_at(e, i);
        const struct group *group = groups_of(&e->groups, i);
        struct cell *cell = &e->cells[i];
        /* Polls never see a closed clone. It is taken to last about as long as its stub. */
        bool is_native = i && !(snapshot_function_of(e->snapshot, node)->id & FUNCTION_DEFINED);
        node->cpu_ns = MAX(MAX(node->cpu_ns - side_cost_of(e, i), MIN_OWN_SHARE * node->cpu_ns),
                           is_native ? cell->side_cost / 2 : 0);
        row_of(e, i)->has_methods |= i && !is_native;
        cell->is_fixed =
            group->size == 1 && node->cpu_ns >= (1 - MAX_MEASURED_COST) * group->cpu_ns;
        row_of(e, i)->fitted += node->cpu_ns;
    }
    /* A row's time is divided between its nodes and its overhead, which keeps some of its cost. */
    for (uint32_t i = 0; i < count; i++) {
        struct row *row = &e->rows[i];
        const struct group *group = &e->groups.all[i];
        double net = net_time(e, row, group);
        double overhead = MAX(group->cpu_ns - net, MIN(row->costs, group->cpu_ns) * MIN_OWN_SHARE);
        row->overhead = group->cpu_ns * share(overhead, overhead + net);
    }
    for (uint32_t i = 0; i < count; i++)
        node_at(e, i)->cpu_ns *=
            share(groups_of(&e->groups, i)->cpu_ns - row_of(e, i)->overhead, row_of(e, i)->fitted);
}

/* Sums the cells that take part in the fitting. */
static void sum_columns(struct estimator *e)
{
    guint count = e->snapshot->functions->len;
    for (guint i = 0; i <= count + 1; i++)
        e->columns[i].fitted = 0;
    for (uint32_t i = 0; i < e->snapshot->nodes->len; i++) {
        if (!e->cells[i].is_fixed) {
            column_of(e, i)->fitted += node_at(e, i)->cpu_ns;
            e->columns[count + 1].fitted += e->rows[i].overhead;
        }
    }
}

/* The samples of a column, or -1 where samples say nothing: of a runtime's functions, and of time
 * in system calls, which they may not see. */
static double sampled_ns(const struct estimator *e, guint column)
{
    const struct thread_snapshot *snapshot = e->snapshot;
    if (column >= snapshot->functions->len)
        return column == snapshot->functions->len ? -1 : (double)all_samples(snapshot).stub_ns;
    const struct snapshot_function *function = snapshot_function_at(snapshot, column);
    return function->id & (FUNCTION_DEFINED | FUNCTION_WRAPS_SYSCALL) &&
                   !function->is_sampled_method
               ? -1
               : (double)function->samples.ns;
}

/* Returns false if there are no samples to fit to. */
static bool set_targets(struct estimator *e)
{
    guint count = e->snapshot->functions->len + 2;
    double sample_ns = sample_weight_ns(e->snapshot), all_expected = 0, all_seen = 0;
    sum_columns(e);
    for (uint32_t i = 0; i < e->snapshot->nodes->len; i++) {
        column_of(e, i)->expected += node_at(e, i)->cpu_ns;
        e->columns[count - 1].expected += e->rows[i].overhead;
    }
    for (guint i = 0; i < count; i++) {
        all_expected += sampled_ns(e, i) >= 0 ? e->columns[i].expected : 0;
        all_seen += MAX(sampled_ns(e, i), 0);
    }
    if (!sample_ns || !all_expected || e->snapshot->functions->len == 0)
        return false;

    for (guint i = 0; i < count; i++) {
        struct column *column = &e->columns[i];
        double expected = column->expected / all_expected * all_seen / sample_ns;
        double seen = sampled_ns(e, i) < 0 ? expected : sampled_ns(e, i) / sample_ns;
        double believed =
            seen + (expected - seen) * GUESS_SAMPLES / (GUESS_SAMPLES + MAX(expected, seen));
        column->target = column->fitted * share(believed, expected);
    }
    return true;
}

/* The table has a cell for each node whose time is not fixed, and then one for each row's overhead.
 */
static void fit_to_samples(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len, own_column = e->snapshot->functions->len + 1;
    g_autoptr(GArray) table = g_array_sized_new(FALSE, FALSE, sizeof(struct fitting_cell), count);
    g_autofree double *rows = g_new(double, count), *columns = g_new(double, own_column + 1);
    for (uint32_t i = 0; i <= own_column; i++)
        columns[i] = e->columns[i].target;
    for (uint32_t i = 0; i < count; i++) {
        rows[i] = e->groups.all[i].cpu_ns;
        struct fitting_cell cell = {node_at(e, i)->cpu_ns, e->groups.of_node[i],
                                    (uint32_t)(column_of(e, i) - e->columns)};
        if (!e->cells[i].is_fixed)
            g_array_append_val(table, cell);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct fitting_cell cell = {e->rows[i].overhead, i, own_column};
        if (!e->cells[i].is_fixed && cell.value > 0)
            g_array_append_val(table, cell);
    }
    fitting_run(table, (struct fitting_sums){rows, count},
                (struct fitting_sums){columns, own_column + 1});

    const struct fitting_cell *cell = (void *)table->data;
    for (uint32_t i = 0; i < count; i++)
        if (!e->cells[i].is_fixed)
            node_at(e, i)->cpu_ns = cell++->value;
    for (; cell < (struct fitting_cell *)table->data + table->len; cell++)
        e->rows[cell->row].overhead = cell->value;
}

static inline bool is_in_wrapper(const struct estimator *e, uint32_t i)
{
    const struct snapshot_node *node = node_at(e, i);
    return i && snapshot_function_of(e->snapshot, node)->id & FUNCTION_WRAPS_SYSCALL &&
           !untimed_events(node);
}

/* How likely a node is to have system time that no wrapper accounts for. */
static double hidden_sys_weight(const struct estimator *e, uint32_t i, double fault_ns)
{
    const struct snapshot_node *node = node_at(e, i);
    const struct group *group = groups_of(&e->groups, i);
    if (is_in_wrapper(e, i))
        return 0;
    if (i &&
        (snapshot_function_of(e->snapshot, node)->id & (FUNCTION_MAY_BLOCK | FUNCTION_DEFINED)) ==
            FUNCTION_MAY_BLOCK &&
        !untimed_events(node))
        return node->cpu_ns;
    return MIN(group->faults * fault_ns, group->cpu_ns) * share(node->cpu_ns, group->cpu_ns);
}

/*
 * A wrapper's time is the kernel's. The rest of what the kernel counts as system time comes from
 * page faults, and from system calls within longer functions. Samples that see the kernel overrule
 * this.
 */
static void split_system_time(struct estimator *e)
{
    uint32_t count = e->snapshot->nodes->len;
    double left = (double)e->snapshot->sys_ns, faults = 0, weights = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct snapshot_node *node = node_at(e, i);
        node->sys_share = is_in_wrapper(e, i)
                              ? MAX(1 - share((double)node->calls * WRAPPER_NS, node->cpu_ns), 0)
                              : 0;
        left -= node->sys_share * node->cpu_ns;
        faults += (double)node->faults;
    }
    double fault_ns = share(MAX(left, 0), faults);
    for (uint32_t i = 0; i < count; i++)
        weights += hidden_sys_weight(e, i, fault_ns);

    double guess_ns = GUESS_SAMPLES * sample_weight_ns(e->snapshot);
    for (uint32_t i = 0; i < count; i++) {
        struct snapshot_node *node = node_at(e, i);
        struct code_samples samples = samples_of(e, i);
        if (is_in_wrapper(e, i))
            continue;
        node->sys_share = MIN(
            share(MAX(left, 0) * share(hidden_sys_weight(e, i, fault_ns), weights), node->cpu_ns),
            1);
        if (e->snapshot->samples_kernel && samples.ns)
            node->sys_share = ((double)samples.kernel_ns + guess_ns * node->sys_share) /
                              ((double)samples.ns + guess_ns);
    }
}

/* Gives each node its part of its group's overhead, marks what rests on samples, and returns the
 * whole cost. */
static double settle_costs(struct estimator *e)
{
    struct thread_snapshot *snapshot = e->snapshot;
    g_autofree double *unsure = g_new0(double, snapshot->functions->len + 1);
    g_autofree double *all = g_new0(double, snapshot->functions->len + 1);
    double cost = 0;
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = node_at(e, i);
        const struct group *group = groups_of(&e->groups, i);
        node->cost_ns = row_of(e, i)->overhead * share(node->cost_ns, row_of(e, i)->costs);
        cost += e->rows[i].overhead;
        if (!i)
            continue;
        /* A node that has nearly all of its group's time is as good as alone in it. */
        double wall_ns = node->cpu_ns + node->blocked_ns;
        bool is_measured = wall_ns >= (1 - MAX_MEASURED_COST) * (group->cpu_ns + group->off_cpu_ns);
        all[node->entry] += wall_ns;
        unsure[node->entry] += is_measured ? 0 : wall_ns;
        snapshot_function_of(snapshot, node)->estimated |= node->calls > node->timed_calls;
    }
    for (guint i = 0; i < snapshot->functions->len; i++) {
        struct snapshot_function *function = snapshot_function_at(snapshot, i);
        function->estimated |= !function->id || unsure[i] > MAX_MEASURED_COST * all[i];
    }
    return cost;
}

double estimate_times(struct thread_snapshot *snapshot)
{
    uint32_t count = snapshot->nodes->len;
    if (!count)
        return (double)snapshot->own_work_ns;
    g_autofree struct cell *cells = g_new0(struct cell, count);
    g_autofree struct row *rows = g_new0(struct row, count);
    g_autofree struct column *columns = g_new0(struct column, snapshot->functions->len + 2);
    g_autofree uint32_t *column_of_node = g_new(uint32_t, count);
    struct estimator e = {snapshot, .cells = cells, .rows = rows, .columns = columns,
                          .column_of_node = column_of_node};

    if (snapshot->sample_count && !snapshot->counts_instructions)
        hidden_work_restore(snapshot, sample_weight_ns(snapshot),
                            GUESS_SAMPLES * sample_weight_ns(snapshot));
    groups_find(&e.groups, snapshot);
    for (guint i = 0; i < snapshot->functions->len; i++) {
        columns[i].median_ns =
            (double)MAX(histograms_median(&snapshot_function_at(snapshot, i)->exclusive), 1);
        columns[i].samples = snapshot_function_at(snapshot, i)->samples;
    }
    find_paces(&e);
    column_of_node[0] = snapshot->functions->len;
    for (uint32_t i = 1; i < count; i++) {
        column_of_node[i] = snapshot_function_of(snapshot, node_at(&e, i))->code;
        add_costs(&e, i);
    }
    correct_costs(&e);
    guess_from_spans(&e);
    spread_polls(&e);
    share_blocked_time(&e);
    make_first_guess(&e);
    if (set_targets(&e))
        fit_to_samples(&e);
    split_system_time(&e);
    double cost = settle_costs(&e);
    waiting_share_with_uncounted(snapshot);
    cost += waiting_remove_preemption(snapshot, &e.groups);
    latencies_reconcile(snapshot, &e.groups);
    groups_clear(&e.groups);
    return cost + (double)snapshot->own_work_ns;
}
