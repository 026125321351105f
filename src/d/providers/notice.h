/* dtrace's messages, on standard error. */
#pragma once

#include <glib.h>

/* Prints one line, after "dtrace: ". */
void d_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);
