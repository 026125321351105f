#include "views/html/waits.h"

#include "profile/waits.h"
#include "views/html/json.h"
#include "views/wait_words.h"

enum {
    MAX_ROWS = 200,
    /* A part below one in this many of the time could not be seen in a flame graph. */
    MAX_PARTS = 50000
};

static json_t *taken_text(char *text)
{
    g_autofree char *freed = text;
    return html_text(freed);
}

static json_t *row_json(const struct profile *profile, const struct waits_row *row)
{
    return json_pack(
        "{so so so so so so so so so}", "function", html_index(row->function), "reason",
        html_text(row->reason), "object", taken_text(wait_words_of_object(profile, row)), "holder",
        html_text(row->holder), "sentence", taken_text(wait_words_of_row(profile, row)), "wait_ns",
        html_number(row->wait_ns), "waits", html_number(row->waits), "p50_ns",
        html_number(row->p50_ns), "max_ns", html_number(row->max_ns));
}

/* With `busy` threads, what is idle is left out. */
static json_t *table_json(const struct profile *profile, const bool *busy)
{
    g_autoptr(GArray) rows = waits_rows(profile, busy, NULL);
    json_t *table = json_object(), *list = html_add_list(table, "rows");
    int64_t count = 0, total_ns = 0, reasons_ns[REASONS] = {0};
    for (guint i = 0; i < rows->len; i++) {
        const struct waits_row *row = waits_row_at(rows, i);
        if (busy && waits_is_idle(row->reason))
            continue;
        if (count++ < MAX_ROWS)
            json_array_append_new(list, row_json(profile, row));
        total_ns += row->wait_ns;
        for (int reason = 0; reason < REASONS; reason++)
            reasons_ns[reason] += g_str_equal(row->reason, wait_reason_name(reason)) * row->wait_ns;
    }
    json_t *reasons = html_add_list(table, "reasons");
    for (int reason = 0; reason < REASONS; reason++)
        json_array_append_new(reasons, json_pack("{ss so}", "name", wait_reason_name(reason),
                                                 "wait_ns", html_number(reasons_ns[reason])));
    json_object_set_new(table, "count", html_number(count));
    json_object_set_new(table, "total_ns", html_number(total_ns));
    return table;
}

struct parts {
    const struct profile *profile;
    int64_t least_ns;
    json_t *list;
};

static void add_part(void *self, const struct profile_wait *wait)
{
    const struct parts *parts = self;
    if (wait->wait_ns < parts->least_ns)
        return;
    struct waits_row row = {.reason = wait->reason, .object = wait->object};
    html_append(parts->list, "context", html_index(wait->context));
    html_append(parts->list, "reason", html_text(wait->reason));
    html_append(parts->list, "object", taken_text(wait_words_of_object(parts->profile, &row)));
    html_append(parts->list, "wait_ns", html_number(wait->wait_ns));
}

static json_t *deadlocks_json(const struct profile *profile)
{
    g_autoptr(GPtrArray) cycles = waits_deadlocks(profile);
    g_autofree bool *own = cycles->len ? waits_own_functions(profile) : NULL;
    json_t *all = json_array();
    for (guint i = 0; i < cycles->len; i++) {
        const GPtrArray *cycle = cycles->pdata[i];
        json_t *steps = json_array();
        for (guint j = 0; j < cycle->len; j++)
            json_array_append_new(
                steps, taken_text(wait_words_of_deadlock(profile, own, cycle->pdata[j])));
        json_array_append_new(all, steps);
    }
    return all;
}

void html_waits_write(const struct html_report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    json_t *busy = table_json(profile, report->idle->busy), *all = table_json(profile, NULL);
    /* Idle time may dwarf the rest, which must still be drawn when that is set aside. */
    int64_t busy_ns = json_integer_value(json_object_get(busy, "total_ns"));
    struct parts parts = {profile, busy_ns / MAX_PARTS, json_object()};
    waits_each(profile, add_part, &parts);
    html_write_block(out,
                     json_pack("{sb so so so so}", "recorded", waits_are_recorded(profile), "busy",
                               busy, "all", all, "parts", parts.list, "deadlocks",
                               deadlocks_json(profile)),
                     "waits");
}
