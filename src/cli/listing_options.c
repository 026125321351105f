#include "cli/listing_options.h"

struct listing_options listing_options;

static void append(char ***list, const char *value)
{
    unsigned length = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, length + 2);
    (*list)[length] = g_strdup(value);
    (*list)[length + 1] = NULL;
}

static gboolean add_source_map(const char *option, const char *value, G_GNUC_UNUSED void *data,
                               GError **error)
{
    const char *equals = strchr(value, '=');
    if (!equals || !equals[1]) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s takes OLD=NEW, not '%s'",
                    option, value);
        return FALSE;
    }
    append(&listing_options.source_maps, value);
    return TRUE;
}

static gboolean add_remark_folder(const char *option, const char *value, G_GNUC_UNUSED void *data,
                                  GError **error)
{
    if (!g_file_test(value, G_FILE_TEST_IS_DIR)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s: '%s' is not a folder",
                    option, value);
        return FALSE;
    }
    append(&listing_options.remark_folders, value);
    return TRUE;
}

const GOptionEntry listing_search_entries[] = {
    {"source-map", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, add_source_map,
     "Look in NEW for source that was built in OLD; repeatable", "OLD=NEW"},
    {"remarks", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, add_remark_folder,
     "Read the compiler's optimization records under DIR; repeatable", "DIR"},
    {0},
};

const GOptionEntry listing_capture_entries[] = {
    {"no-source", 0, 0, G_OPTION_ARG_NONE, &listing_options.no_source,
     "Leave source text out of the profile", NULL},
    {"whole-source", 0, 0, G_OPTION_ARG_NONE, &listing_options.whole_source,
     "Keep whole source files, and not only the functions that ran", NULL},
    {0},
};
