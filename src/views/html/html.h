/* The HTML report: one file that holds the page of web/ and a profile's data. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* The caller checks `out` for errors. */
void html_write(const struct profile *profile, FILE *out);
