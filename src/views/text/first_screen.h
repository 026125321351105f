/* The part of the summary that shows where the time went. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Prints the program's own functions, the hottest path, and the costliest functions of all. */
void first_screen_print(const struct profile *profile, FILE *out);
