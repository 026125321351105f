#include "record/missing_names.h"

#include <inttypes.h>

#include "record/signals.h"
#include "symbols/debug_package.h"
#include "symbols/debug_server.h"
#include "symbols/symbol_table.h"

/* The shares of the run's CPU time that are worth a download, and a note. */
enum {
    FETCH_PERCENT = 1,
    NOTE_PERCENT = 10,
    NOTE_NS = 20000000
};

static bool is_nameless(const struct profile *profile, const struct profile_function *function)
{
    char suffix[32];
    g_snprintf(suffix, sizeof suffix, "+0x%" PRIx64, function->address);
    return profile_module_at(profile, function->module)->native &&
           g_str_has_suffix(function->name, suffix);
}

static bool is_interrupted(void)
{
    return signals_pending_ending();
}

static bool fetch_names(struct profile *profile, uint32_t module)
{
    g_autofree char *path =
        debug_server_fetch(profile_module_at(profile, module)->build_id, is_interrupted);
    g_autoptr(binary_t) debug = path ? binary_open(path, path, NULL) : NULL;
    if (!debug || g_strcmp0(binary_build_id(debug), profile_module_at(profile, module)->build_id))
        return false;
    struct symbol_table *symbols = symbol_table_read(debug, 0, UINT64_MAX);
    for (guint i = 0; i < profile->functions->len; i++) {
        struct profile_function *function = profile_function_at(profile, i);
        const struct symbol *symbol = function->module == module && is_nameless(profile, function)
                                          ? symbol_table_at(symbols, function->address)
                                          : NULL;
        g_autofree char *name = symbol ? symbol_demangle(symbol->name) : NULL;
        if (name)
            function->name = profile_intern(profile, name);
    }
    symbol_table_free(symbols);
    return true;
}

static void note_package(struct profile *profile, const struct profile_module *module)
{
    g_autofree char *package = debug_package_of(module->path, module->build_id);
    if (!package)
        return;
    g_autofree char *text = g_strdup_printf(
        "%s is stripped, so its functions are shown by address. Their names are in the package "
        "%s%s.",
        profile_module_name(module), package,
        debug_server_is_configured() ? "" : ", or set DEBUGINFOD_URLS to fetch them");
    profile_add_note(profile, text);
}

void missing_names_resolve(struct profile *profile)
{
    g_autofree int64_t *cpu_ns = g_new0(int64_t, profile->functions->len + 1);
    g_autofree int64_t *nameless_ns = g_new0(int64_t, profile->modules->len + 1);
    int64_t total_ns = 0;
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        cpu_ns[context->function] += context->user_ns + context->sys_ns;
    }
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        total_ns += cpu_ns[i];
        if (cpu_ns[i] && is_nameless(profile, function))
            nameless_ns[function->module] += cpu_ns[i];
    }
    for (guint i = 0; i < profile->modules->len; i++) {
        const struct profile_module *module = profile_module_at(profile, i);
        if (!module->build_id || nameless_ns[i] <= total_ns / 100 * FETCH_PERCENT ||
            (debug_server_is_configured() && fetch_names(profile, i)))
            continue;
        if (nameless_ns[i] > MAX(total_ns / 100 * NOTE_PERCENT, NOTE_NS))
            note_package(profile, module);
    }
}
