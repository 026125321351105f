/* Names that tell apart the functions of one module that share a name, such as static ones. */
#pragma once

#include "profile/profile.h"

/* For each function its name, or where that is shared "name (file.c:12)" or "name (0x1f40)". */
GStrv labels_new(const struct profile *profile);
