/* The blocks that say what a profile holds. web/script/profile.js and calltree.js give their types.
 */
#pragma once

#include "views/html/report.h"

void html_data_write_summary(const struct html_report *report, FILE *out);
void html_data_write_functions(const struct html_report *report, FILE *out);
void html_data_write_contexts(const struct html_report *report, FILE *out);
