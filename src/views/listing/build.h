/* Makes the listing of a function. */
#pragma once

#include "views/listing/listing.h"

/* Never NULL: a function with nothing to list has notes that say why. */
struct listing *listing_new(struct lister *lister, uint32_t function);
/* As above, but a Ruby, Python or Java function gets its whole file, with every method's time. */
struct listing *listing_new_whole(struct lister *lister, uint32_t function);
