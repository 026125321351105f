/* Guesses what a mistyped word was meant to be. Lists of words end with NULL. */
#pragma once

#include <glib.h>

#define SUGGEST_ERROR g_quark_from_static_string("calltime-unknown-word")

/* The word that is a slip or two away from `typed`, or that it abbreviates; otherwise NULL. */
const char *suggest_nearest(const char *typed, const char *const *words);

/* The index of `typed` in `words`, or -1 and an error about an unknown `what`, such as "format". */
int suggest_choose(const char *what, const char *typed, const char *const *words, GError **error);
