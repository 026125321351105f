#include "runtimes/python/needs.h"

#include "runtimes/python/interpreter/api.h"
#include "runtimes/session.h"

struct python_needs python_needs;

void python_needs_prepare(void)
{
    bool calls = session_wants_calls();
    python_needs = (struct python_needs){
        .calls = calls,
        .c_calls = calls && !(agent.options & ADAPTER_NO_C_METHODS),
        .entry_probe = session_probe_enabled(PROBE_PYTHON_FUNCTION_ENTRY),
        .return_probe = session_probe_enabled(PROBE_PYTHON_FUNCTION_RETURN),
        .line_probe = session_probe_enabled(PROBE_PYTHON_LINE),
        .allocations = calls && agent.options & ADAPTER_ALLOCATIONS,
        .greenlets = calls && agent.options & ADAPTER_ATTACHED,
        .extras = py.is_free_threaded ||
                  agent.options & (ADAPTER_ATTACHED | ADAPTER_SCRIPT | ADAPTER_ALLOCATIONS),
    };
}
