#include "profile/command_line.h"
#include "views/export/export.h"
#include "views/labels.h"

GStrv export_names(const struct profile *profile)
{
    char **names = labels_new(profile);
    for (guint i = 0; i < profile->functions->len; i++) {
        enum profile_type type = profile_function_at(profile, i)->type;
        g_autofree char *escaped = terminal_escape(*names[i] ? names[i] : "?");
        g_free(names[i]);
        names[i] = type == PROFILE_FUNC
                       ? g_steal_pointer(&escaped)
                       : g_strdup_printf("[%s] %s", profile_type_name(type), escaped);
    }
    return names;
}

char *export_program(const struct profile *profile)
{
    return command_line_program(profile_run_at(profile, 0)->command);
}
