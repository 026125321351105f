#include "record/sampling/account.h"

struct entry {
    int64_t user_ns, sys_ns, blocked_ns;
};

void account_open(struct account *account, struct account_moment now)
{
    *account = (struct account){g_hash_table_new_full(NULL, NULL, NULL, g_free), now};
}

void account_close(struct account *account)
{
    g_hash_table_unref(account->entries);
}

static struct entry *entry_of(struct account *account, uint32_t context)
{
    struct entry *entry = g_hash_table_lookup(account->entries, GUINT_TO_POINTER(context));
    if (!entry)
        g_hash_table_insert(account->entries, GUINT_TO_POINTER(context),
                            entry = g_new0(struct entry, 1));
    return entry;
}

void account_add_cpu(struct account *account, uint32_t context, uint64_t ns, bool in_kernel)
{
    struct entry *entry = entry_of(account, context);
    *(in_kernel ? &entry->sys_ns : &entry->user_ns) += (int64_t)ns;
}

void account_add_blocked(struct account *account, uint32_t context, uint64_t ns)
{
    entry_of(account, context)->blocked_ns += (int64_t)ns;
}

void account_settle(struct account *account, struct tree *tree, struct account_moment now)
{
    GHashTableIter iterator;
    void *context;
    const struct entry *entry;
    double cpu = 0, blocked = 0;
    for (g_hash_table_iter_init(&iterator, account->entries);
         g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        cpu += (double)(entry->user_ns + entry->sys_ns);
        blocked += (double)entry->blocked_ns;
    }
    double scale =
        cpu > 0 ? MAX((double)(int64_t)(now.cpu_ns - account->since.cpu_ns) / cpu, 1) : 1;
    cpu *= scale;
    double idle = MAX((double)(int64_t)(now.wall_ns - account->since.wall_ns) - cpu, 0);
    double blocked_share = cpu > 0 ? MIN(blocked, idle) : idle;

    for (g_hash_table_iter_init(&iterator, account->entries);
         g_hash_table_iter_next(&iterator, &context, (void **)&entry);) {
        int64_t user_ns = (int64_t)((double)entry->user_ns * scale),
                sys_ns = (int64_t)((double)entry->sys_ns * scale);
        int64_t own_cpu = user_ns + sys_ns;
        double waited =
            (own_cpu ? (double)own_cpu / cpu * (idle - blocked_share) : 0) +
            (entry->blocked_ns ? (double)entry->blocked_ns / blocked * blocked_share : 0);
        tree_add_time(tree, GPOINTER_TO_UINT(context), own_cpu + (int64_t)waited, user_ns, sys_ns);
    }
    g_hash_table_remove_all(account->entries);
    account->since = now;
}
