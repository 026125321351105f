/*
 * Deals with the modules whose time went to functions that have no names. This waits for the end of
 * the recording, so that the program is never held up by a download or a package manager.
 */
#pragma once

#include "profile/profile.h"

/* Names them from debuginfod, if DEBUGINFOD_URLS is set, and else notes which package has the
 * names.
 */
void missing_names_resolve(struct profile *profile);
