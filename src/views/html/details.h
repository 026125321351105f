/* Each function's latencies, callers and callees. web/script/details.js gives their types. */
#pragma once

#include "views/html/json.h"

typedef struct html_details html_details_t;

struct html_details *html_details_new(const struct profile *profile);
void html_details_free(struct html_details *details);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(html_details_t, html_details_free)

/* Functions must be asked for in order, each once. */
json_t *html_details_of(struct html_details *details, uint32_t index);
