/* Labels in words, as a profile may keep them: docs/privacy.md has the rules. */
#pragma once

#include <stddef.h>

#include "segment/waits.h"

/* Any bytes are safe. The result is from g_intern_string, or NULL if they say nothing. */
const char *label_text(enum label_type type, const void *bytes, size_t size);
