#pragma once

#include <glib.h>
#include <jansson.h>

/* Any bytes as a JSON string, or null for NULL. */
static inline json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string_nocheck(valid) : json_null();
}
