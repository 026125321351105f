#pragma once

#include <stdbool.h>

/* For a hook whose session_tick was true. Returns whether the session is over. */
bool python_unhook_if_finished(void);
