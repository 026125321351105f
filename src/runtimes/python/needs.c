#include "runtimes/python/needs.h"

#include "runtimes/python/interpreter/api.h"
#include "runtimes/session.h"

struct python_needs python_needs;

void python_needs_prepare(void)
{
    bool calls = session_wants_calls();
    bool is_attached = agent.options & ADAPTER_ATTACHED;
    bool greenlets =
        calls && is_attached && py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "greenlet");
    python_needs = (struct python_needs){
        .calls = calls,
        .c_calls = calls && !(agent.options & ADAPTER_NO_C_METHODS),
        .entry_probe = session_probe_enabled(PROBE_PYTHON_FUNCTION_ENTRY),
        .return_probe = session_probe_enabled(PROBE_PYTHON_FUNCTION_RETURN),
        .line_probe = session_probe_enabled(PROBE_PYTHON_LINE),
        .allocations = calls && agent.options & ADAPTER_ALLOCATIONS,
        .greenlets = greenlets,
        .running_calls = calls && is_attached,
        .extras = py.is_free_threaded || greenlets ||
                  agent.options & (ADAPTER_SCRIPT | ADAPTER_ALLOCATIONS),
    };
}
