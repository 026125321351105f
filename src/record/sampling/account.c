#include "record/sampling/account.h"

void account_open(struct account *account, struct account_moment now)
{
    *account = (struct account){g_hash_table_new_full(NULL, NULL, NULL, g_free), now};
}

void account_close(struct account *account)
{
    g_hash_table_unref(account->entries);
}

static struct tree_time *entry_of(struct account *account, uint32_t context)
{
    struct tree_time *entry = g_hash_table_lookup(account->entries, GUINT_TO_POINTER(context));
    if (!entry)
        g_hash_table_insert(account->entries, GUINT_TO_POINTER(context),
                            entry = g_new0(struct tree_time, 1));
    return entry;
}

void account_add_cpu(struct account *account, uint32_t context, uint64_t ns, bool in_kernel)
{
    struct tree_time *entry = entry_of(account, context);
    *(in_kernel ? &entry->sys_ns : &entry->user_ns) += (int64_t)ns;
}

void account_add_blocked(struct account *account, uint32_t context, uint64_t ns)
{
    entry_of(account, context)->blocked_ns += (int64_t)ns;
}

static int64_t part(int64_t ns, double scale)
{
    return (int64_t)((double)ns * scale);
}

void account_settle(struct account *account, struct tree *tree, struct account_moment now)
{
    GHashTableIter iterator;
    void *context;
    const struct tree_time *entry;
    double cpu = 0, blocked = 0;
    for (g_hash_table_iter_init(&iterator, account->entries);
         g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        cpu += (double)(entry->user_ns + entry->sys_ns);
        blocked += (double)entry->blocked_ns;
    }
    double scale =
        cpu > 0 ? MAX((double)(int64_t)(now.cpu_ns - account->since.cpu_ns) / cpu, 1) : 1;
    double idle = MAX((double)(int64_t)(now.wall_ns - account->since.wall_ns) - cpu * scale, 0);
    double blocked_share = cpu > 0 ? MIN(blocked, idle) : idle;
    double blocked_scale = blocked_share / MAX(blocked, 1),
           ready_scale = (idle - blocked_share) / MAX(cpu, 1);

    for (g_hash_table_iter_init(&iterator, account->entries);
         g_hash_table_iter_next(&iterator, &context, (void **)&entry);) {
        struct tree_time time = {part(entry->user_ns, scale), part(entry->sys_ns, scale),
                                 part(entry->blocked_ns, blocked_scale),
                                 part(entry->user_ns + entry->sys_ns, ready_scale)};
        tree_add_time(tree, GPOINTER_TO_UINT(context), time);
    }
    g_hash_table_remove_all(account->entries);
    account->since = now;
}
