/* The numbers of the tables. web/script/totals.js and overview-page.js give their types. */
#pragma once

#include "views/html/json.h"
#include "views/html/report.h"

/* Describes the columns of the function table. */
json_t *html_totals_columns(void);

/* Writes a block for each scope: `totals`, and `narrow-totals` if the report can be narrowed. */
void html_totals_write(const struct html_report *report, FILE *out);
void html_totals_write_overview(const struct html_report *report, FILE *out);
