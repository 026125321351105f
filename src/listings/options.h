/* What the user can say about the source and the remarks that listings have. */
#pragma once

#include <glib.h>

struct listing_options {
    gboolean no_source;
    gboolean whole_source; /* whole files, and not only the functions that ran */
    char **source_maps;    /* each is OLD=NEW; NULL for none */
    char **remark_folders; /* NULL for none */
};
