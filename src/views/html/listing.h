/* Each function's source and disassembly. web/script/details.js gives their types. */
#pragma once

#include "views/html/report.h"

/* A source file is a block of its own, written when a listing first refers to it. */
void html_listings_write(const struct html_report *report, FILE *out);
