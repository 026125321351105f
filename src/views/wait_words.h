/* Waits in words, for text and HTML alike. The caller frees each result. */
#pragma once

#include "profile/waits.h"

/* The object, with its system call and its bytes where those tell more. It may be empty. */
char *wait_words_of_object(const struct profile *profile, const struct waits_row *row);
/* A sentence: who waited, how long, for what, and who held that. A row with no name is "It". */
char *wait_words_of_row(const struct profile *profile, const struct waits_row *row);
/* The reason, and the object if there is one. */
char *wait_words_in_brief(const struct profile *profile, const struct waits_row *row);
/* One thread's part in a deadlock. `own` is from waits_own_functions. */
char *wait_words_of_deadlock(const struct profile *profile, const bool *own,
                             const struct profile_wait *wait);
