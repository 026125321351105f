#include "record/waits/slow_waits.h"

#include <string.h>

#include "profile/waits.h"

struct slow_wait {
    struct found_key key; /* all zero for time without a processor */
    double share;         /* of the call's time off the processor, or of all if that is not known */
    bool is_rest;
};

static void add(GArray *waits, const struct thread_snapshot *snapshot,
                const struct found_wait *found, double share, bool is_rest)
{
    uint32_t context = found ? snapshot_node_at(snapshot, found->key.place)->context : PROFILE_NONE;
    if (context == PROFILE_NONE)
        return;
    g_array_set_size(waits, waits->len + 1);
    struct slow_wait *wait = &g_array_index(waits, struct slow_wait, waits->len - 1);
    memcpy(&wait->key, &found->key, sizeof wait->key);
    wait->key.place = context;
    wait->share = share;
    wait->is_rest = is_rest;
}

GArray *slow_waits_of(const struct thread_snapshot *snapshot, GHashTable *records,
                      const struct snapshot_call *call)
{
    GArray *waits = g_array_new(FALSE, TRUE, sizeof(struct slow_wait));
    const struct found_wait *open = g_hash_table_lookup(records, NULL);
    /* The end of an earlier call, which is only estimated, may reach a little way into it. */
    if (open && open->key.open_since_ns + (uint64_t)open->ns / 2 >= call->end_ns)
        open = NULL;
    double open_ns = open ? (double)open->ns : 0, listed_ns = open_ns;
    for (guint i = 0; call->waits && i < call->waits->len; i++)
        listed_ns += (double)g_array_index(call->waits, struct call_wait, i).ns;
    /* The call may have lost what calltime added to a child, which its waits still have. */
    double whole_ns =
        MAX((double)(call->off_cpu_ns < 0 ? call->wall_ns : call->off_cpu_ns), listed_ns);
    if (whole_ns < 1)
        return waits;

    add(waits, snapshot, open, open_ns / whole_ns, false);
    for (guint i = 0; call->waits && i < call->waits->len; i++) {
        struct call_wait wait = g_array_index(call->waits, struct call_wait, i);
        add(waits, snapshot, g_hash_table_lookup(records, (void *)wait.record),
            (double)wait.ns / whole_ns, wait.is_rest);
    }
    struct slow_wait ready = {.share = 1 - ((double)call->waited_ns + open_ns) / whole_ns};
    if (call->off_cpu_ns > 0 && ready.share > 0)
        g_array_append_val(waits, ready);
    return waits;
}

void slow_waits_add(struct profile *profile, uint32_t call, const GArray *waits,
                    const struct wait_table *table, const GArray *named)
{
    const struct profile_slow_call *slow = profile_slow_call_at(profile, call);
    double whole_ns = (double)(slow->wall_ns - MAX(slow->cpu_ns, 0));
    for (guint i = 0; i < waits->len; i++) {
        const struct slow_wait *wait = &g_array_index(waits, struct slow_wait, i);
        struct profile_slow_part part = {call, slow->context,
                                         .reason = wait_reason_name(REASON_CPU),
                                         .wait_ns = (int64_t)(wait->share * whole_ns)};
        if (wait->key.cause.kind) {
            uint32_t index = wait_table_find(table, &wait->key);
            if (index == PROFILE_NONE)
                continue;
            const struct profile_wait *row = &g_array_index(named, struct profile_wait, index);
            part.context = row->context;
            part.reason = row->reason;
            part.syscall = row->syscall;
            part.object = wait->is_rest && row->object ? WAITS_OTHER_OBJECTS : row->object;
            part.holder = wait->is_rest ? NULL : row->holder;
            part.holder_activity = wait->is_rest ? NULL : row->holder_activity;
        }
        if (part.wait_ns)
            g_array_append_val(profile->slow_parts, part);
    }
}
