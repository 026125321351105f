#include "views/text/summary.h"

#include "profile/listings/text.h"
#include "views/text/first_screen.h"
#include "views/units.h"
#include "views/view.h"

#include <inttypes.h>
#include <string.h>

enum {
    WIDEST_COMMAND = 200
};

static struct profile_run add_up_runs(const struct profile *profile)
{
    struct profile_run sum = {0};
    sum.elapsed_ns = sum.user_ns = sum.sys_ns = sum.overhead_ns = PROFILE_UNKNOWN;
    for (guint i = 0; i < profile->runs->len; i++) {
        const struct profile_run *run = profile_run_at(profile, i);
        sum.elapsed_ns = metrics_add_known(sum.elapsed_ns, run->elapsed_ns);
        sum.user_ns = metrics_add_known(sum.user_ns, run->user_ns);
        sum.sys_ns = metrics_add_known(sum.sys_ns, run->sys_ns);
        sum.overhead_ns = metrics_add_known(sum.overhead_ns, run->overhead_ns);
        sum.max_rss_bytes = MAX(sum.max_rss_bytes, run->max_rss_bytes);
    }
    return sum;
}

static void describe_tasks(GString *facts, const struct profile *profile)
{
    int64_t threads = 0;
    for (guint i = 0; i < profile->threads->len; i++)
        threads += profile_thread_at(profile, i)->count;
    if (profile->runs->len > 1)
        g_string_append_printf(facts, ", %s runs", units_count(profile->runs->len).text);
    if (profile->processes->len > profile->runs->len)
        g_string_append_printf(facts, ", %s processes", units_count(profile->processes->len).text);
    if (threads > profile->processes->len)
        g_string_append_printf(facts, ", %s threads", units_count(threads).text);
}

void view_summary_heading(const struct profile *profile, FILE *out)
{
    if (profile->runs->len == 0)
        return;
    struct terminal terminal = terminal_of(out);
    const struct profile_run *first = profile_run_at(profile, 0), sum = add_up_runs(profile);
    g_autofree char *fitted = terminal_fit(first->command ?: "", terminal.width ?: WIDEST_COMMAND);
    terminal_printf(&terminal, TERMINAL_BOLD, "%s\n", fitted);

    g_autoptr(GString) facts = g_string_new(NULL);
    g_string_printf(facts, "%s elapsed", units_time(sum.elapsed_ns).text);
    if (sum.user_ns >= 0 && sum.sys_ns >= 0)
        g_string_append_printf(facts, ", %s user, %s sys", units_time(sum.user_ns).text,
                               units_time(sum.sys_ns).text);
    if (sum.max_rss_bytes > 0)
        g_string_append_printf(facts, ", %s peak memory", units_bytes(sum.max_rss_bytes).text);
    describe_tasks(facts, profile);
    if (profile->runs->len == 1 && first->exit_status > 0)
        g_string_append_printf(facts, ", exit status %" PRId64, first->exit_status);
    terminal_say(out, TERMINAL_PLAIN, "%s", facts->str);
    fputc('\n', out);
}

/* The path as an operand, after a space, or nothing where it is the default. */
static char *operand_for(const char *path)
{
    if (!path || g_str_equal(path, SUMMARY_DEFAULT_PATH))
        return g_strdup("");
    bool plain = !path[strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-")];
    g_autofree char *quoted = plain ? g_strdup(path) : g_shell_quote(path);
    return g_strconcat(path[0] == '-' ? " ./" : " ", quoted, NULL);
}

static void print_notes(FILE *out, const struct profile *profile)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->notes->len; i++) {
        const char *text = profile_note_at(profile, i)->text;
        if (g_hash_table_add(seen, (char *)text))
            terminal_say(out, TERMINAL_YELLOW, "Note: %s", text);
    }
}

void view_summary_caveats(const struct profile *profile, const char *path, FILE *out)
{
    int64_t overhead_ns = add_up_runs(profile).overhead_ns, refused = 0;
    for (guint i = 0; i < profile->functions->len; i++)
        refused += profile_function_at(profile, i)->refusal != NULL;

    g_autofree char *operand = operand_for(path);
    fputc('\n', out);
    if (overhead_ns >= 0)
        terminal_say(out, TERMINAL_PLAIN,
                     "calltime's own cost, %s, is taken out of the table's times.",
                     units_time(overhead_ns).text);
    if (refused)
        terminal_say(out, TERMINAL_PLAIN,
                     "%s function%s could not be measured; see calltime report%s --unmeasured",
                     units_count(refused).text, units_plural(refused), operand);
    print_notes(out, profile);
}

/* A server's lightly loaded workers are not idle, and yet their waiting fills a table of wall time.
 */
static bool busy_threads_mostly_wait(const struct profile *profile)
{
    if (profile->threads->len < 2)
        return false;
    g_autoptr(idle_t) idle = idle_find(profile);
    struct metrics_time total = {0};
    uint32_t first = PROFILE_NONE;
    bool are_several = false;
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct metrics_time time = metrics_time_of(context);
        if (!idle->busy[context->thread])
            continue;
        first = first == PROFILE_NONE ? context->thread : first;
        are_several |= context->thread != first;
        metrics_time_add(&total, &time);
    }
    return are_several && total.cpu_ns < total.wall_ns / 2;
}

void view_summary_tables(const struct profile *profile, FILE *out)
{
    fputc('\n', out);
    view_summary_heading(profile, out);
    first_screen_print(profile, out);
}

void view_summary_ending(const struct profile *profile, const char *saved_path, FILE *out)
{
    view_summary_caveats(profile, saved_path, out);
    if (!saved_path)
        return;
    g_autofree char *operand = operand_for(saved_path);
    if (busy_threads_mostly_wait(profile))
        terminal_say(out, TERMINAL_PLAIN,
                     "Most of this time is threads that wait; calltime report%s --sort cpu_excl "
                     "shows the work.",
                     operand);
    g_autofree char *contents = listings_text_describe(profile->listings);
    terminal_say(out, TERMINAL_PLAIN, "The profile holds %s.", contents);
    terminal_say(out, TERMINAL_PLAIN,
                 "Saved %s. See more with calltime report, tree, callers or html.", saved_path);
}
