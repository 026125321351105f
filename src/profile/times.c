#include "profile/times.h"

#define DESCRIPTION(id, name, inclusive_key, title, help) [TIME_##id] = {#name, title},

const struct time_description time_descriptions[TIME_KINDS] = {FOR_EACH_TIME(DESCRIPTION)};
