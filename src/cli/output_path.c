#include "cli/output_path.h"

#include <glib.h>
#include <string.h>

char *output_path_expand(const char *pattern, pid_t pid, unsigned number)
{
    GString *path = g_string_new(NULL);
    for (const char *next = pattern; *next; next++) {
        if (*next != '%' || !next[1] || !strchr("pnh%", next[1]))
            g_string_append_c(path, *next);
        else if (*++next == 'p')
            g_string_append_printf(path, "%d", pid);
        else if (*next == 'n')
            g_string_append_printf(path, "%u", number);
        else
            g_string_append(path, *next == 'h' ? g_get_host_name() : "%");
    }
    return g_string_free(path, FALSE);
}
