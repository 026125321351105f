#include "d/providers/notice.h"

#include "views/terminal.h"

void d_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = terminal_escape(message);
    fprintf(stderr, "dtrace: %s\n", line);
}
