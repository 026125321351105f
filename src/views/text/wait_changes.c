#include "views/text/wait_changes.h"

#include <stdlib.h>

#include "profile/waits.h"
#include "views/selection.h"

enum {
    USUAL_ROWS = 25,
    NOTABLE_ROWS = 5
};

/* A change is notable from this share of the longer run's elapsed time on. */
#define NOTABLE_SHARE 0.1

/* Each number is a mean for one run. */
struct change {
    const char *name, *reason, *object;
    int64_t old_wait_ns, new_wait_ns, change_ns;
    int64_t old_waits, new_waits;
};

#define CHANGE_COLUMN(field, title, kind)                                                          \
    (&(struct column){#field, title, COLUMN_##kind, offsetof(struct change, field), NULL})

static bool *choose_functions(const struct profile *profile, char *const *patterns)
{
    bool *marks = patterns ? g_new0(bool, profile->functions->len + 1) : NULL;
    for (; patterns && *patterns; patterns++)
        selection_mark_functions(profile, *patterns, marks);
    return marks;
}

static struct change *find_change(GArray *changes, GHashTable *index, const struct waits_row *row)
{
    char *key = g_strjoin("\n", row->name, row->reason, row->object, NULL);
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(index, key));
    if (!position) {
        struct change change = {.name = row->name, .reason = row->reason, .object = row->object};
        position = g_array_append_val(changes, change)->len;
    }
    g_hash_table_insert(index, key, GUINT_TO_POINTER(position));
    return &g_array_index(changes, struct change, position - 1);
}

static int largest_first(const void *a, const void *b)
{
    int64_t first = llabs(((const struct change *)a)->change_ns),
            second = llabs(((const struct change *)b)->change_ns);
    return (first < second) - (first > second);
}

static GArray *find_changes(const struct wait_sides *sides, bool with_idle)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int is_new = 0; is_new <= 1; is_new++) {
        const struct profile *profile = is_new ? sides->after : sides->before;
        g_autofree bool *functions = choose_functions(profile, sides->patterns);
        g_autoptr(GArray) rows = waits_rows(profile, NULL, functions);
        for (guint i = 0; i < rows->len; i++) {
            const struct waits_row *row = waits_row_at(rows, i);
            if (!with_idle && waits_is_idle(row->reason))
                continue;
            struct change *change = find_change(changes, index, row);
            int64_t *count = is_new ? &change->new_waits : &change->old_waits;
            *(is_new ? &change->new_wait_ns : &change->old_wait_ns) +=
                row->wait_ns / profile->runs->len;
            *count = *count < 0 || row->waits < 0 ? PROFILE_UNKNOWN
                                                  : *count + row->waits / profile->runs->len;
            change->change_ns = change->new_wait_ns - change->old_wait_ns;
        }
    }
    g_array_sort(changes, largest_first);
    return changes;
}

static void print_table(const struct view *view, const GArray *changes, guint shown)
{
    struct table *table = view_table(view);
    table_add_column(table, CHANGE_COLUMN(old_wait_ns, "OLD", TIME), TABLE_OPTIONAL);
    table_add_column(table, CHANGE_COLUMN(new_wait_ns, "NEW", TIME), TABLE_FIXED);
    table_add_column(table, CHANGE_COLUMN(change_ns, "CHANGE", TIME), TABLE_SIGNED);
    table_add_column(table, CHANGE_COLUMN(old_waits, "OLD WAITS", COUNT), TABLE_SPARE);
    table_add_column(table, CHANGE_COLUMN(new_waits, "NEW WAITS", COUNT), TABLE_SPARE);
    table_add_column(table, CHANGE_COLUMN(reason, "REASON", TEXT), TABLE_FIXED);
    table_add_column(table, CHANGE_COLUMN(name, "FUNCTION", TEXT), TABLE_FUNCTION);
    table_add_column(table, CHANGE_COLUMN(object, "OBJECT", TEXT), TABLE_ELASTIC);
    for (guint i = 0; i < shown; i++)
        table_add_row(table, &g_array_index(changes, struct change, i), TERMINAL_PLAIN);
    table_finish(table);
}

void wait_changes_print(const struct view *view, const struct wait_sides *sides)
{
    g_autoptr(GArray) changes = find_changes(sides, view->format != TABLE_TEXT);
    guint shown = MIN(changes->len, view_limit(view, USUAL_ROWS));
    print_table(view, changes, shown);
    view_print_omitted(view, changes->len - shown, "row");
}

void wait_changes_print_notable(const struct view *view, const struct wait_sides *sides)
{
    if (view->format != TABLE_TEXT || !waits_are_recorded(sides->before) ||
        !waits_are_recorded(sides->after))
        return;
    g_autoptr(GArray) changes = find_changes(sides, false);
    int64_t elapsed_ns = MAX(profile_run_at(sides->before, 0)->elapsed_ns,
                             profile_run_at(sides->after, 0)->elapsed_ns);
    guint shown = 0;
    while (shown < MIN(changes->len, NOTABLE_ROWS) &&
           (double)llabs(g_array_index(changes, struct change, shown).change_ns) >
               NOTABLE_SHARE * (double)MAX(elapsed_ns, 0))
        shown++;
    if (!shown)
        return;
    fputc('\n', view->out);
    terminal_say(view->out, TERMINAL_BOLD, "Waits that changed most; --waits lists all:");
    print_table(view, changes, shown);
}
