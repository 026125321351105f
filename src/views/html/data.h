/* The blocks about a whole profile. web/script/profile.js and calltree.js give their types. */
#pragma once

#include "views/html/json.h"

/* Few enough to decode at once for one function's page, and enough to compress well. */
enum {
    HTML_FUNCTIONS_PER_BLOCK = 64
};

/* `metrics` are by function. */
json_t *html_data_summary(const struct profile *profile, const struct metrics *metrics);
json_t *html_data_functions(const struct profile *profile, const struct metrics *metrics);
json_t *html_data_contexts(const struct profile *profile);
