/* The values that a profile and its listings both use. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PROFILE_NONE    UINT32_MAX /* an index that refers to nothing */
#define PROFILE_UNKNOWN (-1)       /* a count or a time that is not known */

#define PROFILE_ERROR g_quark_from_static_string("calltime-profile")
