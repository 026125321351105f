#include "views/text/path.h"

#include "views/names.h"
#include "views/terminal.h"

enum {
    FIRST_STEPS = 2,
    LAST_STEPS = 3,
    WIDEST_STEP = 40
};

char *path_describe(const char *const *names, guint count)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        if (i == FIRST_STEPS && count > FIRST_STEPS + LAST_STEPS + 1) {
            g_string_append_printf(text, " > (%u more)", count - FIRST_STEPS - LAST_STEPS);
            i = count - LAST_STEPS;
        }
        g_autofree char *shortened = names_shorten(names[i], WIDEST_STEP);
        g_string_append_printf(text, "%s%s", i ? " > " : "", shortened);
    }
    return g_string_free(text, FALSE);
}
