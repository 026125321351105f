/* Each function's latencies, callers and callees. web/script/details.js gives their types. */
#pragma once

#include "views/html/report.h"

void html_details_write(const struct html_report *report, FILE *out);
