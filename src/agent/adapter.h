/* Loads a runtime's adapter and gives it the agent's functions. */
#pragma once

#include "agent/agent.h"

void adapter_trigger(unsigned trigger, struct registers *registers);
