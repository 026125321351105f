/* What changed since an older profile. web/script/changes.js gives the types of these blocks. */
#pragma once

#include "views/html/report.h"

/* Writes nothing unless the options hold a comparison. */
void html_changes_write(const struct html_report *report, FILE *out);
