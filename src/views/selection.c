#include "views/selection.h"

#include "profile/ownership.h"
#include "segment/filter.h"
#include "views/labels.h"
#include "views/names.h"
#include "views/suggest.h"
#include "views/terminal.h"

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

static bool matches_name(const char *glob, const char *name)
{
    const char *parameters = find_parameters(name);
    g_autofree char *bare = parameters ? g_strndup(name, parameters - name) : NULL;
    return matches(glob, name) || (bare && matches(glob, bare));
}

bool selection_mark_functions(const struct profile *profile, const char *pattern, bool *marks)
{
    g_auto(GStrv) labels = labels_new(profile);
    bool found = false;
    for (guint i = 0; labels[i]; i++)
        if (matches_name(pattern, profile_function_at(profile, i)->name) ||
            names_match(pattern, labels[i]))
            found = marks[i] = true;
    if (found)
        return true;
    /* A selection on the screen easily takes a space with it. */
    g_autofree char *trimmed = g_strstrip(g_strdup(pattern));
    if (!g_str_equal(trimmed, pattern))
        return selection_mark_functions(profile, trimmed, marks);
    for (guint i = 0; labels[i]; i++)
        if (names_match_end(pattern, labels[i]))
            found = marks[i] = true;
    return found;
}

GError *selection_failure(const struct profile *profile, const char *glob)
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
        return g_error_new(SUGGEST_ERROR, 0, "no function matches '%s'; did you mean '%s'?", glob,
                           meant);
    return g_error_new(SUGGEST_ERROR, 0, "no function matches '%s'", glob);
}

bool selection_settle(GPtrArray *failures, bool found, GError **error)
{
    if (!found)
        g_propagate_error(error, g_ptr_array_steal_index(failures, failures->len - 1));
    for (guint i = 0; i < failures->len; i++) {
        g_autoptr(GError) failure = failures->pdata[i];
        g_autofree char *message = terminal_escape(failure->message);
        fprintf(stderr, "calltime: %s\n", message);
    }
    return found;
}

bool *selection_of_functions(const struct profile *profile, char *const *patterns, GError **error)
{
    g_autofree bool *selected = g_new0(bool, profile->functions->len + 1);
    g_autoptr(GPtrArray) failures = g_ptr_array_new();
    bool found = false;
    for (; *patterns; patterns++) {
        if (selection_mark_functions(profile, *patterns, selected))
            found = true;
        else
            g_ptr_array_add(failures, selection_failure(profile, *patterns));
    }
    return selection_settle(failures, found, error) ? g_steal_pointer(&selected) : NULL;
}

/* Beyond what `record --only` accepts, any end of the path will do, and so will a folder. */
static bool matches_module(const char *glob, const char *path)
{
    g_autofree char *inside = g_strconcat(glob, g_str_has_suffix(glob, "/") ? "*" : "/*", NULL);
    for (const char *end = path; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL)
        if (matches(glob, end) || matches(inside, end))
            return true;
    return filter_matches_module(glob, path);
}

static bool mark_modules(const struct profile *profile, const char *typed, bool *marks)
{
    g_autoptr(GString) glob = g_string_new(typed + (g_str_has_prefix(typed, "./") ? 2 : 0));
    g_string_replace(glob, "...", "*", 0); /* A narrow table cuts a module's name with these. */
    bool found = false;
    for (guint i = 0; i < profile->modules->len; i++)
        if (matches_module(glob->str, profile_module_at(profile, i)->path))
            found = marks[i] = true;
    return found;
}

bool *selection_of_modules(const struct profile *profile, char *const *globs, bool mine,
                           GError **error)
{
    guint count = profile->functions->len;
    g_autofree bool *selected = mine ? ownership_of_functions(profile) : g_new0(bool, count + 1);
    g_autofree bool *modules = g_new0(bool, profile->modules->len + 1);
    g_autoptr(GPtrArray) failures = g_ptr_array_new();
    bool found = memchr(selected, true, count);
    if (mine && !found)
        g_ptr_array_add(failures,
                        g_error_new(SUGGEST_ERROR, 0,
                                    "all of this profile's code is the system's or an installed "
                                    "library's; choose some of it with --module"));
    for (; globs && *globs; globs++) {
        if (mark_modules(profile, *globs, modules))
            found = true;
        else
            g_ptr_array_add(
                failures,
                g_error_new(SUGGEST_ERROR, 0,
                            "no module matches '%s'; 'calltime report --by module' lists them",
                            *globs));
    }
    for (guint i = 0; i < count; i++)
        selected[i] |= modules[profile_function_at(profile, i)->module];
    return selection_settle(failures, found, error) ? g_steal_pointer(&selected) : NULL;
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
