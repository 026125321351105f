#include "cli/listing_command.h"

#include "cli/listing_options.h"
#include "cli/view_options.h"
#include "views/inlined/inlined.h"
#include "views/selection.h"

static gboolean full;

static const GOptionEntry entries[] = {
    {"full", 0, 0, G_OPTION_ARG_NONE, &full,
     "Also show the parts with no time and no counts, with source from disk if it is unchanged",
     NULL},
    {0},
};

const GOptionEntry *const listing_command_options[] = {
    view_function_entries, view_module_entries,    entries, view_top_entries,
    view_format_entries,   listing_search_entries, NULL};

/* An inlined function is listed within the functions that hold its code. */
static bool *choose_functions(const struct profile *profile, GError **error)
{
    g_autofree bool *marks = g_new0(bool, profile->functions->len + 1);
    g_autoptr(GPtrArray) failures = g_ptr_array_new();
    bool found = false;
    for (char **pattern = view_options.functions; *pattern; pattern++) {
        if (selection_mark_functions(profile, *pattern, marks) ||
            inlined_mark_hosts(profile, *pattern, marks))
            found = true;
        else
            g_ptr_array_add(failures, selection_failure(profile, *pattern));
    }
    return selection_settle(failures, found, error) ? g_steal_pointer(&marks) : NULL;
}

int listing_command_run(enum listing_form form, int argc, char **argv, GError **error)
{
    g_autoptr(profile_t) profile = view_options_load(argc, argv, PROFILE_LISTINGS, error);
    if (!profile)
        return argc > 1 ? COMMAND_MISUSED : COMMAND_FAILED;
    g_autofree bool *functions = NULL;
    if (view_options.functions && !(functions = choose_functions(profile, error)))
        return COMMAND_FAILED;
    g_autofree bool *kept = NULL;
    if ((view_options.modules || view_options.mine) &&
        !(kept = selection_of_modules(profile, view_options.modules, view_options.mine, error)))
        return COMMAND_FAILED;
    listing_options.whole_source = full && form == LISTING_SOURCE;
    listings_complete(profile, &listing_options);
    struct view view = {.profile = profile,
                        .out = stdout,
                        .format = view_options.format,
                        .top = view_options.top,
                        .functions = functions,
                        .kept = kept};
    listing_view(&view, form, full);
    return 0;
}
