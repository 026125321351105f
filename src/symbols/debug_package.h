/* Which of the distribution's packages has the symbols of an installed file. */
#pragma once

/* Asks dpkg or rpm, once for each build. Returns a name to free, or NULL. */
char *debug_package_of(const char *path, const char *build_id);
