#include "record/inject/runtimes.h"

#define RUNTIME(name) extern const struct runtime runtime_##name;
RUNTIMES
#undef RUNTIME

#define RUNTIME(name) &runtime_##name,
static const struct runtime *const runtimes[] = {RUNTIMES NULL};

const struct runtime *runtimes_recognise(const struct binary *executable)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        for (const char *const *symbol = (*runtime)->launcher_symbols; *symbol; symbol++)
            if (binary_export(executable, *symbol) || binary_imports(executable, *symbol))
                return *runtime;
    return NULL;
}

void runtimes_add_triggers(const struct runtime *runtime, const struct binary *binary,
                           bool attached, GArray *probes)
{
    const char *const *symbol = attached ? runtime->attach_triggers : runtime->triggers;
    uint32_t argument = PROBE_TRIGGER + (attached ? g_strv_length((char **)runtime->triggers) : 0);
    for (; symbol && *symbol; symbol++, argument++) {
        struct client_probe probe = {binary_export(binary, *symbol), 0, argument};
        if (probe.address)
            g_array_append_val(probes, probe);
    }
}

bool runtimes_is_extension(const struct runtime *runtime, const struct binary *binary)
{
    for (const char *const *symbol = runtime->triggers; *symbol; symbol++)
        if (binary_export(binary, *symbol))
            return false;
    for (const char *const *glob = runtime->extension_symbols; glob && *glob; glob++)
        if (binary_exports_matching(binary, *glob))
            return true;
    return false;
}

char *runtimes_adapter_path(const struct runtime *runtime)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path =
        g_build_filename(self ? self : "", "..", "..", ADAPTER_DIR, runtime->adapter, NULL);
    return g_canonicalize_filename(path, "/");
}
