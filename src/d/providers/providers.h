/* Tells every provider of the stages of a trace. provider.h describes each of these operations. */
#pragma once

#include "d/providers/probes.h"
#include "record/client.h"

/* Also refuses the descriptions that name a kernel's provider, or under -Z skips them. */
bool d_providers_start(struct d_probes *probes, GError **error);
void d_providers_exec_started(struct d_probes *probes, struct d_exec *exec);
void d_providers_choose_instructions(struct d_probes *probes, struct d_exec *exec,
                                     const struct client_module *module, GArray *placed);
void d_providers_choose_functions(struct d_probes *probes, struct d_exec *exec,
                                  const struct client_module *module, uint8_t *uses);
void d_providers_exec_ended(struct d_probes *probes, struct d_exec *exec);
