/*
 * A run has no id, and needs none: its host, its command and the microsecond at which it started
 * are the same in all its snapshots, in profiles of every version. The ranks of a parallel job may
 * share even those, so two copies are of one run only if they also have a process id in common.
 *
 * A merged profile keeps each run's call trees apart, but its histograms and instruction counts are
 * sums from which no run can be taken out again. So whole profiles are chosen where they can be,
 * and part of one is used only for a run that no other has.
 */
#include "profile/merge/run_choice.h"

#include "profile/merge/drop_runs.h"

#include <inttypes.h>
#include <string.h>

struct run {
    int64_t latest; /* the progress of its latest copy */
    bool supplied;
};

struct copy {
    struct run *run;
    int64_t progress;
    bool chosen;
};

struct run_choice {
    GPtrArray *profiles; /* for each, a GArray of struct copy, one for each of its runs */
    GPtrArray *runs;
    GHashTable *run_of_process; /* from the text of identify_process to a struct run */
};

#define copy_at(copies, i) (&g_array_index(copies, struct copy, i))

struct run_choice *run_choice_new(void)
{
    struct run_choice *choice = g_new(struct run_choice, 1);
    choice->profiles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    choice->runs = g_ptr_array_new_with_free_func(g_free);
    choice->run_of_process = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return choice;
}

void run_choice_free(struct run_choice *choice)
{
    g_ptr_array_unref(choice->profiles);
    g_ptr_array_unref(choice->runs);
    g_hash_table_unref(choice->run_of_process);
    g_free(choice);
}

static char *identify_process(const struct profile_run *run, int64_t pid)
{
    return g_strdup_printf("%" PRId64 " %" PRId64 " %x %s", run->started_unix_ns, pid,
                           g_str_hash(run->command), run->host);
}

static struct run *find_run(struct run_choice *choice, const struct profile *profile,
                            uint32_t index)
{
    const struct profile_run *from = profile_run_at(profile, index);
    g_autoptr(GPtrArray) identities = g_ptr_array_new_with_free_func(g_free);
    /* A run that does not say when it started cannot be recognized. */
    for (guint i = 0; from->started_unix_ns > 0 && i < profile->processes->len; i++)
        if (profile_process_at(profile, i)->run == index)
            g_ptr_array_add(identities,
                            identify_process(from, profile_process_at(profile, i)->pid));

    struct run *run = NULL;
    for (guint i = 0; !run && i < identities->len; i++)
        run = g_hash_table_lookup(choice->run_of_process, identities->pdata[i]);
    if (!run) {
        run = g_new0(struct run, 1);
        g_ptr_array_add(choice->runs, run);
    }
    for (guint i = 0; i < identities->len; i++)
        g_hash_table_insert(choice->run_of_process, g_strdup(identities->pdata[i]), run);
    return run;
}

void run_choice_add(struct run_choice *choice, const struct profile *profile)
{
    GArray *copies = g_array_new(FALSE, FALSE, sizeof(struct copy));
    for (guint i = 0; i < profile->runs->len; i++) {
        const struct profile_run *from = profile_run_at(profile, i);
        /* Only the profile that was saved at the very end has an exit status. */
        struct copy copy = {find_run(choice, profile, i),
                            .progress =
                                from->exit_status >= 0 ? INT64_MAX : MAX(from->elapsed_ns, 0)};
        copy.run->latest = MAX(copy.run->latest, copy.progress);
        g_array_append_val(copies, copy);
    }
    g_ptr_array_add(choice->profiles, copies);
}

/* Chooses the copies that are the latest of runs with no supplier yet. Returns whether all were. */
static bool choose_copies(GArray *copies)
{
    bool all = true;
    for (struct copy *copy = copy_at(copies, 0); copy < copy_at(copies, copies->len); copy++) {
        if (!copy->run->supplied && copy->progress == copy->run->latest)
            copy->chosen = copy->run->supplied = true;
        all &= copy->chosen;
    }
    return all;
}

static void take_choice_back(GArray *copies)
{
    for (struct copy *copy = copy_at(copies, 0); copy < copy_at(copies, copies->len); copy++)
        if (copy->chosen)
            copy->chosen = copy->run->supplied = false;
}

static int most_runs_first(const void *a, const void *b)
{
    guint first = (*(GArray *const *)a)->len, second = (*(GArray *const *)b)->len;
    return (first < second) - (first > second);
}

guint run_choice_decide(struct run_choice *choice)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    g_ptr_array_extend(order, choice->profiles, NULL, NULL);
    g_ptr_array_sort(order, most_runs_first);
    for (guint i = 0; i < order->len; i++)
        if (!choose_copies(order->pdata[i]))
            take_choice_back(order->pdata[i]);

    guint copy_count = 0;
    for (guint i = 0; i < order->len; i++) {
        choose_copies(order->pdata[i]);
        copy_count += ((GArray *)order->pdata[i])->len;
    }
    return copy_count - choice->runs->len;
}

bool run_choice_needs(const struct run_choice *choice, guint number)
{
    const GArray *copies = choice->profiles->pdata[number];
    for (guint i = 0; i < copies->len; i++)
        if (copy_at(copies, i)->chosen)
            return true;
    return false;
}

bool run_choice_apply(const struct run_choice *choice, guint number, struct profile *profile)
{
    const GArray *copies = choice->profiles->pdata[number];
    if (copies->len != profile->runs->len)
        return false;
    g_autofree bool *kept = g_new(bool, copies->len);
    for (guint i = 0; i < copies->len; i++)
        kept[i] = copy_at(copies, i)->chosen;
    if (memchr(kept, false, copies->len))
        drop_runs(profile, kept);
    return true;
}
