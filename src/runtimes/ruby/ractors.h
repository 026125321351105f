/* What the adapter does about Ractors, which run in parallel and have hooks of their own. */
#pragma once

#include <stdbool.h>

/* Begins a session, in the main Ractor. `unhook_heap` removes the hooks of internal events. */
void ruby_ractors_prepare(void (*unhook_heap)(void));
void ruby_before_new_ractor(void);
/* Internal events may also come from other Ractors, which run without the main one's lock. */
bool ruby_in_main_ractor(void);
