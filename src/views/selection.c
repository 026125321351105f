#include "views/selection.h"

#include "segment/filter.h"
#include "views/suggest.h"

#include <string.h>

/* A name such as `operator[]` or `Array#*` can be given as it is. */
static bool matches(const char *glob, const char *name)
{
    return g_str_equal(glob, name) || filter_glob(glob, name, name + strlen(name));
}

/* Where the last outermost parenthesis opens, or NULL. */
static const char *find_parameters(const char *name)
{
    int depth = 0;
    for (const char *at = strrchr(name, ')'); at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return at;
    }
    return NULL;
}

bool selection_matches(const char *glob, const char *name)
{
    const char *parameters = find_parameters(name);
    g_autofree char *bare = parameters ? g_strndup(name, parameters - name) : NULL;
    return matches(glob, name) || (bare && matches(glob, bare));
}

void selection_fail(const struct profile *profile, const char *glob, GError **error)
{
    g_autofree const char **names = g_new0(const char *, profile->functions->len + 1);
    const char *containing = NULL;
    for (guint i = 0; i < profile->functions->len; i++) {
        names[i] = profile_function_at(profile, i)->name;
        if (!containing && *glob && g_str_has_suffix(names[i], glob))
            containing = names[i];
    }
    const char *meant = containing ?: suggest_nearest(glob, names);
    if (meant)
        g_set_error(error, SUGGEST_ERROR, 0, "no function matches '%s'; did you mean '%s'?", glob,
                    meant);
    else
        g_set_error(error, SUGGEST_ERROR, 0, "no function matches '%s'", glob);
}

bool *selection_of_functions(const struct profile *profile, char *const *globs, GError **error)
{
    g_autofree bool *selected = g_new0(bool, profile->functions->len + 1);
    for (; *globs; globs++) {
        bool found = false;
        for (guint i = 0; i < profile->functions->len; i++)
            if (selection_matches(*globs, profile_function_at(profile, i)->name))
                found = selected[i] = true;
        if (!found) {
            selection_fail(profile, *globs, error);
            return NULL;
        }
    }
    return g_steal_pointer(&selected);
}

static bool matches_task(const char *pattern, int64_t id, const char *name)
{
    gint64 number;
    if (pattern && g_ascii_string_to_signed(pattern, 10, 0, G_MAXINT64, &number, NULL))
        return number == id;
    return !pattern || matches(pattern, name);
}

bool *selection_of_threads(const struct profile *profile, const char *process, const char *thread,
                           GError **error)
{
    g_autofree bool *selected = g_new0(bool, profile->threads->len + 1);
    bool found_process = false, found_thread = false;
    for (guint i = 0; i < profile->threads->len; i++) {
        const struct profile_thread *candidate = profile_thread_at(profile, i);
        const struct profile_process *owner = profile_process_at(profile, candidate->process);
        if (matches_task(process, owner->pid, owner->name)) {
            found_process = true;
            found_thread |= selected[i] = matches_task(thread, candidate->tid, candidate->name);
        }
    }
    if (found_thread)
        return g_steal_pointer(&selected);
    bool blame_thread = thread && (found_process || !process);
    const char *what = blame_thread ? "thread" : "process";
    g_set_error(error, SUGGEST_ERROR, 0, "no %s matches '%s'; 'calltime report --by %s' lists them",
                what, blame_thread ? thread : process, what);
    return NULL;
}
