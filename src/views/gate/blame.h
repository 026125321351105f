/* Finds the deepest function that explains why a row of a comparison grew. */
#pragma once

#include "views/comparison.h"

typedef struct blame blame_t;

/* Places in the paired tree. The first is on the path to the second. */
struct blame_finding {
    uint32_t culprit; /* the function to name */
    uint32_t deepest; /* the library function below it in which the time is spent, or the same */
};

/*
 * `nodes` is the paired tree of the column. `slowdown` is how much longer the same work took in the
 * new profile, which is nobody's fault. The comparison and the nodes must outlast the result.
 */
struct blame *blame_new(const struct comparison *comparison, const GArray *nodes,
                        enum column_id column, double slowdown);
/* Explains one of the comparison's `all_rows`, or <Total> for PROFILE_NONE. */
struct blame_finding blame_explain(const struct blame *blame, uint32_t row);
/* Whether one finding's growth is a mere consequence of another's. */
bool blame_follows_from(const struct blame *blame, struct blame_finding finding,
                        struct blame_finding cause);
/* Whether a node of the paired tree is a function of the program's own. */
bool blame_is_own(const struct blame *blame, uint32_t node);
void blame_free(struct blame *blame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(blame_t, blame_free)
