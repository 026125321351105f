/* The block "waits", which web/script/waits-page.js describes. */
#pragma once

#include "views/html/report.h"

void html_waits_write(const struct html_report *report, FILE *out);
