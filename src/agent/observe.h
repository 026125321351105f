/* The agent's side of observer.h: hands events to flow or to the D interpreter. */
#pragma once

#include "agent/agent.h"
#include "segment/flow.h"

void observe_call(struct lane *lane, enum flow_kind kind, uint32_t function,
                  const struct registers *registers);
void observe_probe(uint32_t argument, const struct registers *registers);
void observe_tick(uint64_t address, bool in_kernel);

static inline void *observe_region(void)
{
    return (char *)agent.segment + agent.settings.blocks_end;
}

/* In flow.c. Waits while the ring is full. */
void flow_write(struct lane *lane, enum flow_kind kind, uint32_t function);
