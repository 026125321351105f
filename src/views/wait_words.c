#include "views/wait_words.h"

#include <inttypes.h>
#include <string.h>

#include "views/names.h"
#include "views/units.h"

enum {
    WIDEST_NAME = 60
};

static bool is(const char *reason, enum wait_reason which)
{
    return g_str_equal(reason, wait_reason_name(which));
}

/* A path in the folder where the program was started is shown from there. */
static const char *shorten_path(const struct profile *profile, const char *object)
{
    const char *folder = profile_run_at(profile, 0)->directory;
    size_t length = strlen(folder);
    return length > 1 && g_str_has_prefix(object, folder) && object[length] == '/'
               ? object + length + 1
               : object;
}

char *wait_words_of_object(const struct profile *profile, const struct waits_row *row)
{
    const char *object = row->object ? shorten_path(profile, row->object) : NULL;
    if (!row->syscall || (object && !is(row->reason, REASON_IO)))
        return g_strdup(object ?: "");
    if (!object)
        return g_strdup(is(row->reason, REASON_SLEEP) ? "" : row->syscall);
    return row->bytes
               ? g_strdup_printf("%s (%s, %s)", object, row->syscall, units_bytes(row->bytes).text)
               : g_strdup_printf("%s (%s)", object, row->syscall);
}

/* An activity is a reason, and perhaps an object after it. */
static char *describe_activity(const struct profile *profile, const char *activity)
{
    g_auto(GStrv) words = g_strsplit(activity, " ", 2);
    if (words[0] && words[1])
        return g_strconcat("waiting for ", shorten_path(profile, words[1]), NULL);
    return g_strdup(is(activity, REASON_SLEEP)   ? "sleeping"
                    : is(activity, REASON_CPU)   ? "waiting for a processor"
                    : is(activity, REASON_FAULT) ? "waiting for pages"
                    : is(activity, REASON_IO)    ? "waiting for input or output"
                                                 : activity);
}

char *wait_words_of_row(const struct profile *profile, const struct waits_row *row)
{
    g_autofree char *name = names_shorten(row->name ?: "It", WIDEST_NAME);
    g_autofree char *object = wait_words_of_object(profile, row);
    const char *what = is(row->reason, REASON_CPU)     ? "a processor"
                       : is(row->reason, REASON_FAULT) ? "pages from disk"
                                                       : object;
    GString *words = g_string_new(NULL);
    g_string_printf(words, "%s %s %s%s%s", name, is(row->reason, REASON_SLEEP) ? "slept" : "waited",
                    units_time(row->wait_ns).text, *what ? " for " : "", what);
    if (row->holder) {
        g_autofree char *holder = names_shorten(row->holder, WIDEST_NAME);
        g_autofree char *activity = describe_activity(profile, row->holder_activity ?: "");
        g_string_append_printf(words, ", which %s held%s%s", holder, *activity ? " while " : "",
                               activity);
    }
    return g_string_free(g_string_append_c(words, '.'), FALSE);
}

char *wait_words_in_brief(const struct profile *profile, const struct waits_row *row)
{
    if (row->object && is(row->reason, REASON_LOCK) &&
        g_ascii_strncasecmp(row->object, "lock in ", strlen("lock in ")) == 0)
        return g_strdup(row->object);
    return g_strjoin(" ", row->reason, row->object ? shorten_path(profile, row->object) : NULL,
                     NULL);
}

char *wait_words_of_deadlock(const struct profile *profile, const bool *own,
                             const struct profile_wait *wait)
{
    const struct profile_thread *thread =
        profile_thread_at(profile, profile_context_at(profile, wait->context)->thread);
    g_autofree char *name = names_shorten(
        profile_function_at(profile, waits_find_waiter(profile, own, wait->context))->name,
        WIDEST_NAME);
    const char *lock = wait->object ?: "a lock";
    g_autofree char *what =
        wait->deadlock_tid == WAITS_NO_THREAD
            ? g_strdup_printf("%s, and no thread can run to give it up", lock)
        : is(wait->reason, REASON_CHILD)
            ? g_strdup_printf("thread %" PRId64 " to end", wait->deadlock_tid)
            : g_strdup_printf("%s, which thread %" PRId64 " holds", lock, wait->deadlock_tid);
    return g_strdup_printf("Thread %" PRId64 " (%s) waits in %s for %s.", thread->tid, thread->name,
                           name, what);
}
