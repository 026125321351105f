#include "estimate/costs.h"

/* How much dearer a runtime's events were than at their calibration, for each function. One with
 * few samples of its own goes by those of the thread. */
static double *find_paces(const struct thread_snapshot *snapshot)
{
    double *paces = g_new(double, snapshot->functions->len + 1);
    double sum = PACE_ONE, count = 1;
    for (guint i = 0; i < snapshot->functions->len; i++) {
        sum += (double)snapshot_function_at(snapshot, i)->paces.sum;
        count += (double)snapshot_function_at(snapshot, i)->paces.count;
    }
    for (guint i = 0; i < snapshot->functions->len; i++) {
        const struct snapshot_function *function = snapshot_function_at(snapshot, i);
        paces[i] = function->id & FUNCTION_DEFINED
                       ? ((double)function->paces.sum + GUESS_SAMPLES * sum / count) /
                             ((double)function->paces.count + GUESS_SAMPLES) / PACE_ONE
                       : 1;
    }
    return paces;
}

/* The agent's mean costs over a node's calls and resumes. */
static struct call_costs agent_costs_of(const struct snapshot_function *function,
                                        const struct snapshot_node *node)
{
    struct call_costs call = function->agent_costs, resume = function->resume_costs;
    if (!node->details->resumes)
        return call;
    double resumed =
        share((double)node->details->resumes, (double)(node->calls + node->details->resumes));
    return (struct call_costs){(uint32_t)(call.untimed * (1 - resumed) + resume.untimed * resumed),
                               (uint32_t)(call.inner * (1 - resumed) + resume.inner * resumed),
                               (uint32_t)(call.outer * (1 - resumed) + resume.outer * resumed),
                               call.bare, call.without_edge};
}

static void add_calibrated(struct estimator *e, uint32_t i, double pace)
{
    const struct snapshot_node *node = node_at(e, i);
    const struct snapshot_function *function = snapshot_function_of(e->snapshot, node);
    double events = (double)(node->calls + node->details->resumes), untimed = untimed_events(node);
    /* Nearly all the calls of a function by itself are made from this same node. */
    struct cell *cell = &e->cells[i], *caller = node_at(e, node->parent)->entry == node->entry
                                                    ? cell
                                                    : &e->cells[node->parent];

    struct call_costs agent_costs = agent_costs_of(function, node);
    cell->hook_cost += (events - untimed) * pace * ns_of(agent_costs.inner);
    caller->hook_cost += (events - untimed) * pace * ns_of(agent_costs.outer);
    *(function->id & FUNCTION_DEFINED ? &cell->hook_cost : &cell->side_cost) +=
        untimed * pace * ns_of(agent_costs.untimed);
    cell->side_cost += events * pace * ns_of(function->runtime_costs.inner);
    caller->side_cost += events * pace * ns_of(function->runtime_costs.outer);
    cell->unseen_cost += events * pace * ns_of(function->runtime_costs.unseen) / 2;
    caller->unseen_cost += events * pace * ns_of(function->runtime_costs.unseen) / 2;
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

static bool has_sampled_costs(const struct thread_snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->details->len; i++)
        if (((const struct node_details *)snapshot->details->pdata[i])->polls.sampled_ns)
            return true;
    return false;
}

/* Each row is compared with its own samples, so it does not matter if some were lost. But those
 * that cannot see the kernel lie thinly in a row that is often there, and the thread's density
 * holds. */
static void correct_costs(struct estimator *e)
{
    g_autofree struct cost_samples *rows = g_new0(struct cost_samples, e->groups.count);
    struct cost_samples all = {0};
    double samples = 0, user_ns = -(double)e->snapshot->sys_ns;
    for (uint32_t i = 0; i < e->count; i++) {
        const struct node_polls *polls = &node_at(e, i)->details->polls;
        const struct cell *cell = &e->cells[i];
        struct cost_samples *row = &rows[e->groups.of_node[i]];
        row->all_ns += (double)polls->sampled_ns;
        row->cost_ns += (double)polls->sampled_cost_ns;
        row->calibrated_ns += MAX(cell->hook_cost + cell->side_cost - cell->unseen_cost, 0);
        all.all_ns += (double)polls->sampled_ns;
        all.cost_ns += (double)polls->sampled_cost_ns;
        samples += polls->samples;
    }
    for (uint32_t i = 0; i < e->groups.count; i++)
        user_ns += e->groups.all[i].cpu_ns;

    double density = e->snapshot->samples_kernel ? 0 : MIN(share(all.all_ns, user_ns), 1);
    for (uint32_t i = 0; i < e->groups.count; i++) {
        rows[i].calibrated_ns *= MAX(share(rows[i].all_ns, e->groups.all[i].cpu_ns), density);
        all.calibrated_ns += rows[i].calibrated_ns;
    }
    double guess_ns = GUESS_SAMPLES * all.all_ns / samples, usual = cost_factor(all, 1, guess_ns);
    for (uint32_t i = 0; i < e->count; i++) {
        struct cell *cell = &e->cells[i];
        double factor = cost_factor(rows[e->groups.of_node[i]], usual, guess_ns);
        cell->hook_cost *= factor;
        cell->side_cost = cell->unseen_cost + MAX(cell->side_cost - cell->unseen_cost, 0) * factor;
    }
}

void costs_add(struct estimator *e)
{
    g_autofree double *paces = find_paces(e->snapshot);
    for (uint32_t i = 1; i < e->count; i++)
        add_calibrated(e, i, paces[node_at(e, i)->entry]);
    e->has_sampled_costs = has_sampled_costs(e->snapshot);
    if (e->has_sampled_costs)
        correct_costs(e);
}
