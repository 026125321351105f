#pragma once

#include <stdbool.h>

/* For a hook whose session_tick was true. Returns whether the session is over. */
bool ruby_unhook_if_finished(void);

void ruby_before_new_ractor(void);

/* Internal events may also come from other Ractors, which run without the main one's lock. */
bool ruby_in_main_ractor(void);
