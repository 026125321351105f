/* The HTML report: one file that holds the page of web/ and a profile's data. */
#pragma once

#include "views/html/report.h"

/* The caller checks `out` for errors. */
void html_write(const struct profile *profile, const struct html_options *options, FILE *out);
