/*
 * Chooses which native frames to show among a runtime's own. Frames are struct named_frame,
 * innermost first.
 */
#pragma once

#include "stacks/core/functions.h"

/* Puts an interpreter's frames in the places of the native calls of `interpreters` that run them.
 * `whole` says that the native frames reach the thread's start. */
void blend_interpreted(GArray *frames, const GArray *interpreted, const char *const *interpreters,
                       bool whole);

enum blend_keep {
    BLEND_INNERMOST = 1,  /* the native frames that the runtime's innermost frame called */
    BLEND_EXTENSIONS = 2, /* those further out that are not in the runtime's own file */
};

/* Drops the other native frames. Does nothing if all frames are native. */
void blend_filter(GArray *frames, const char *runtime_module, unsigned keep);
