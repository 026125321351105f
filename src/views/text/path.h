/* A path through the call tree, as part of a sentence. */
#pragma once

#include <glib.h>

/*
 * Returns "main > parse > eval" for names that are listed from the outside in, or "" for none.
 * Names are escaped and shortened, and a long path loses its middle. The caller frees the text.
 */
char *path_describe(const char *const *names, guint count);
