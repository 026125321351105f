/* Fetches debug files from the debuginfod servers that DEBUGINFOD_URLS names. */
#pragma once

#include <stdbool.h>

bool debug_server_is_configured(void);
/* The path of the file in debuginfod's cache, to free, or NULL. `give_up` is asked now and then. */
char *debug_server_fetch(const char *build_id, bool (*give_up)(void));
