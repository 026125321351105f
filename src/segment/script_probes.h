/*
 * The probes that runtime adapters provide to D scripts, and how an adapter fires them.
 *
 * The set of enabled probes is fixed before the adapter starts, so it asks once and hooks only the
 * events that it needs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * X(identifier, provider, name, arguments). In `arguments`, `i` is an integer and `s` the address
 * of a NUL-terminated string, never NULL, that stays readable during the firing. The interpreter
 * reads these strings directly, which is what makes them cheap. HotSpot's strings are followed by
 * their length, without the terminator.
 *
 * Ruby's probes have two sets of names. function-entry and function-return cover methods written in
 * Ruby and in C; an adapter fires both these and the method- or cmethod- probe.
 */
#define SCRIPT_PROBES(X)                                                                           \
    /* class, method, file, line */                                                                \
    X(RUBY_FUNCTION_ENTRY, "ruby", "function-entry", "sssi")                                       \
    X(RUBY_FUNCTION_RETURN, "ruby", "function-return", "sssi")                                     \
    X(RUBY_METHOD_ENTRY, "ruby", "method-entry", "sssi")                                           \
    X(RUBY_METHOD_RETURN, "ruby", "method-return", "sssi")                                         \
    X(RUBY_CMETHOD_ENTRY, "ruby", "cmethod-entry", "sssi")                                         \
    X(RUBY_CMETHOD_RETURN, "ruby", "cmethod-return", "sssi")                                       \
    /* class, file, line */                                                                        \
    X(RUBY_OBJECT_CREATE_START, "ruby", "object-create-start", "ssi")                              \
    X(RUBY_OBJECT_CREATE_DONE, "ruby", "object-create-done", "ssi")                                \
    X(RUBY_OBJECT_CREATE, "ruby", "object-create", "ssi")                                          \
    X(RUBY_RAISE, "ruby", "raise", "ssi")                                                          \
    /* class */                                                                                    \
    X(RUBY_OBJECT_FREE, "ruby", "object-free", "s")                                                \
    /* file, line */                                                                               \
    X(RUBY_LINE, "ruby", "line", "si")                                                             \
    X(RUBY_RESCUE, "ruby", "rescue", "si")                                                         \
    X(RUBY_GC_BEGIN, "ruby", "gc-begin", "")                                                       \
    X(RUBY_GC_END, "ruby", "gc-end", "")                                                           \
    /* file, function, line */                                                                     \
    X(PYTHON_FUNCTION_ENTRY, "python", "function-entry", "ssi")                                    \
    X(PYTHON_FUNCTION_RETURN, "python", "function-return", "ssi")                                  \
    X(PYTHON_LINE, "python", "line", "ssi")                                                        \
    /* generation; number collected */                                                             \
    X(PYTHON_GC_START, "python", "gc-start", "i")                                                  \
    X(PYTHON_GC_DONE, "python", "gc-done", "i")                                                    \
    /* Java thread id, class (java/lang/String), length, method, length, signature, length */      \
    X(HOTSPOT_METHOD_ENTRY, "hotspot", "method-entry", "isisisi")                                  \
    X(HOTSPOT_METHOD_RETURN, "hotspot", "method-return", "isisisi")                                \
    /* Java thread id, class, length, size in bytes */                                             \
    X(HOTSPOT_OBJECT_ALLOC, "hotspot", "object-alloc", "isii")                                     \
    /* class, length, loader, and always 0 for "is shared" */                                      \
    X(HOTSPOT_CLASS_LOADED, "hotspot", "class-loaded", "siii")                                     \
    /* name, length, Java id, OS id, whether it is a daemon */                                     \
    X(HOTSPOT_THREAD_START, "hotspot", "thread-start", "siiii")                                    \
    X(HOTSPOT_THREAD_STOP, "hotspot", "thread-stop", "siiii")                                      \
    /* always 0, since JVMTI does not tell of a full one */                                        \
    X(HOTSPOT_GC_BEGIN, "hotspot", "gc-begin", "i")                                                \
    X(HOTSPOT_GC_END, "hotspot", "gc-end", "")

enum script_probe {
#define SCRIPT_PROBE_IDENTIFIER(identifier, provider, name, arguments) PROBE_##identifier,
    SCRIPT_PROBES(SCRIPT_PROBE_IDENTIFIER)
#undef SCRIPT_PROBE_IDENTIFIER
    SCRIPT_PROBE_COUNT,
};

struct script_api {
    /* Whether any clause names the probe. */
    bool (*enabled)(enum script_probe probe);
    /* Runs the probe's clauses on the calling thread, if it has any. `arguments` has as many
     * elements as the table says. It neither allocates nor calls the runtime, so it is safe during
     * a collection. */
    void (*fire)(enum script_probe probe, const uint64_t *arguments);
    /* Whether a clause asks for a stack (jstack, ustack). If so, the adapter also calls define,
     * enter and leave as it does in a recording: enter before it fires an entry probe, and leave
     * after it fires a return probe. */
    bool (*wants_stacks)(void);
};
