#include "views/text/awaits.h"

#include "profile/ownership.h"
#include "views/text/path.h"
#include "views/units.h"

/* The threads ran for less than the first share of their time, and the await took the second. */
#define MOSTLY_WAITING 0.5
#define NOTABLE        0.1

/* Each of the program's own functions gets its suspension less that of the next own ones below it,
 * so that the innermost has it and not the handler that awaited it. */
static int64_t *own_suspensions(const struct view *view)
{
    const struct profile *profile = view->profile;
    g_autofree bool *own = ownership_of_functions(profile);
    g_autofree int64_t *below = g_new0(int64_t, profile->contexts->len + 1);
    int64_t *sums = g_new0(int64_t, profile->functions->len + 1);
    for (guint i = profile->contexts->len; i--;) {
        const struct profile_context *context = profile_context_at(profile, i);
        if (own[context->function] && (!view->threads || view->threads[context->thread])) {
            sums[context->function] += MAX(context->suspended_ns - below[i], 0);
            below[i] = MAX(context->suspended_ns, 0);
        }
        if (context->parent != PROFILE_NONE)
            below[context->parent] += below[i];
    }
    return sums;
}

void view_longest_await(const struct view *view)
{
    const struct profile *profile = view->profile;
    struct metrics_time total = view_total(view);
    if ((double)total.cpu_ns >= MOSTLY_WAITING * (double)total.wall_ns)
        return;
    g_autofree int64_t *sums = own_suspensions(view);
    guint longest = 0;
    for (guint i = 0; i < profile->functions->len; i++)
        longest = sums[i] > sums[longest] ? i : longest;
    if ((double)sums[longest] < NOTABLE * (double)total.wall_ns)
        return;
    g_autofree char *name = path_describe(&profile_function_at(profile, longest)->name, 1);
    terminal_say(view->out, TERMINAL_PLAIN,
                 "Longest await: %s was suspended for %s. See `calltime report --sort suspended`.",
                 name, units_time(sums[longest]).text);
}
