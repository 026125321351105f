/* Aggregations as the command holds them: the partial aggregates of every workspace, merged. */
#pragma once

#include "d/compiler/program.h"
#include "d/consumer/print.h"

struct d_aggregates;

struct d_aggregates *d_aggregates_new(const struct d_program *program);
void d_aggregates_free(struct d_aggregates *aggregates);

/* `partial` is a private copy. Returns false if it is damaged, or if there is no room for its key.
 */
bool d_aggregates_merge(struct d_aggregates *aggregates, const struct script_partial *partial,
                        const struct d_origin *origin);

/* Does printa(), clear(), trunc(), normalize() or denormalize(). `argument` is 0 if none is given.
 */
void d_aggregates_act(struct d_aggregates *aggregates, const struct d_action *action,
                      int64_t argument, const struct d_printer *printer);
/* Prints those that no printa() has shown. */
void d_aggregates_print_rest(struct d_aggregates *aggregates, const struct d_printer *printer);
