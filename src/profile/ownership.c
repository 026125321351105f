/*
 * A profile does not say who wrote a module, so the answer is a guess from where the module lives.
 * Whatever is not in a place that the system or a package manager fills is taken for the program's.
 */
#include "profile/ownership.h"

#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Package managers and version managers install into these, wherever their root is. */
static const char *const *const package_folders = LIST(
    "/site-packages/", "/dist-packages/", "/lib/python2", "/lib/python3", "venv/bin/", "/gems/",
    "/lib/ruby/", "/vendor/bundle/", "/node_modules/", "/lib/jvm/", "/.pyenv/", "/.rbenv/",
    "/.rvm/", "/.sdkman/", "/.rustup/", "/.cargo/registry/", "/.cargo/git/", "/go/pkg/mod/",
    "/.conan2/", "/vcpkg_installed/", "/conda/", "conda3/", "/miniforge3/", "/micromamba/");

static const char *const *const system_folders =
    LIST("/bin/", "/sbin/", "/lib/", "/lib64/", "/usr/bin/", "/usr/sbin/", "/usr/lib/",
         "/usr/lib64/", "/usr/libexec/", "/usr/share/", "/usr/include/", "/usr/local/bin/",
         "/usr/local/lib/", "/usr/local/lib64/", "/usr/local/include/", "/usr/local/go/", "/etc/",
         "/nix/store/", "/snap/", "/rustc/");

/* The JDK's packages, and those of libraries that are common enough to hide an application. */
static const char *const *const library_packages = LIST(
    "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.",
    "groovy.", "clojure.", "ch.qos.", "com.fasterxml.", "com.google.", "com.mysql.", "com.zaxxer.",
    "io.micrometer.", "io.netty.", "io.quarkus.", "io.vertx.", "net.bytebuddy.", "org.apache.",
    "org.codehaus.", "org.eclipse.", "org.gradle.", "org.h2.", "org.hibernate.", "org.jboss.",
    "org.junit.", "org.mockito.", "org.objectweb.", "org.openjdk.", "org.postgresql.", "org.slf4j.",
    "org.springframework.", "org.w3c.", "org.xml.", "reactor.");

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool contains_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

/* An application that is deployed to /usr/share/shop and started there is still the program. */
static bool is_under_a_run(const struct profile *profile, const char *path)
{
    for (guint i = 0; i < profile->runs->len; i++) {
        g_autofree char *folder =
            g_strconcat(profile_run_at(profile, i)->directory ?: "", "/", NULL);
        if (g_str_has_prefix(path, folder) && starts_with_any(folder, system_folders) &&
            !g_strv_contains(system_folders, folder))
            return true;
    }
    return false;
}

static bool is_installed(const struct profile *profile, const char *path)
{
    return contains_any(path, package_folders) ||
           (starts_with_any(path, system_folders) && !is_under_a_run(profile, path));
}

/* `<built-in>`, `<frozen os>`, `[vdso]`, `(eval)` and their like are no file. */
static bool is_pseudo(const char *name)
{
    return !*name || *name == '[' || g_str_has_prefix(name, "(eval") ||
           (*name == '<' && g_str_has_suffix(name, ">"));
}

static bool is_package(const struct profile_module *module)
{
    return !module->native && !is_pseudo(module->path) && !strchr(module->path, '/') &&
           !g_str_has_suffix(module->path, ".py") && !g_str_has_suffix(module->path, ".rb");
}

static bool is_library_package(const char *package)
{
    g_autofree char *dotted = g_strconcat(package, ".", NULL);
    return starts_with_any(dotted, library_packages);
}

/* Returns "com.example." for com.example.shop: the start that an organization's packages share. */
static char *organization_of(const char *package)
{
    char *dotted = g_strconcat(package, ".", NULL);
    char *end = strchr(dotted, '.') + 1;
    bool is_domain = end - dotted <= (int)strlen("com.") && *end;
    *(is_domain ? strchr(end, '.') + 1 : end) = '\0';
    return dotted;
}

/* The organizations of the classes whose `main` ran, among libraries or among the rest. */
static GStrv organizations_with_main(const struct profile *profile, bool of_libraries)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        const struct profile_module *module = profile_module_at(profile, function->module);
        if (is_package(module) && *module->path != '(' &&
            (g_str_has_suffix(function->name, ".main") || strstr(function->name, ".main(")) &&
            is_library_package(module->path) == of_libraries) {
            g_autofree char *organization = organization_of(module->path);
            g_strv_builder_add(found, organization);
        }
    }
    return g_strv_builder_end(found);
}

static bool is_in_organization(const char *package, GStrv organizations)
{
    g_autofree char *dotted = g_strconcat(package, ".", NULL);
    return starts_with_any(dotted, (const char *const *)organizations);
}

static bool is_own(const struct profile *profile, const struct profile_module *module,
                   GStrv organizations)
{
    if (!is_package(module))
        return g_str_equal(module->path, "<stdin>") ||
               (!is_pseudo(module->path) && !is_installed(profile, module->path));
    if (*organizations && *module->path != '(')
        return is_in_organization(module->path, organizations);
    return !is_library_package(module->path);
}

/* Where everything is installed, the program is the executable, main class or `-c` that was run. */
static bool is_what_was_run(const struct profile_module *module, GStrv organizations)
{
    if (is_package(module))
        return is_in_organization(module->path, organizations);
    if (!module->native)
        return g_str_equal(module->path, "<string>");
    return !is_pseudo(module->path) && !strstr(profile_module_name(module), ".so");
}

/* An interpreter's module holds rows such as `<runtime>`, which must not make it look like code. */
static bool is_code(const struct profile *profile, const struct profile_function *function)
{
    return function->type == PROFILE_FUNC &&
           !(is_pseudo(function->name) && (profile_module_at(profile, function->module)->native ||
                                           g_str_equal(function->name, "<runtime>")));
}

/* Whether each of the `candidates` has code that ran. A latency shows that a function did, so the
 * contexts, of which there may be millions, are seldom needed. */
static bool *find_code_that_ran(const struct profile *profile, const bool *candidates)
{
    bool *has_code = g_new0(bool, profile->modules->len + 1), is_in_doubt = false;
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        if (candidates[function->module] && !has_code[function->module])
            has_code[function->module] = function->inclusive.count && is_code(profile, function);
    }
    g_autofree bool *would_decide = g_new0(bool, profile->functions->len + 1);
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        is_in_doubt |= would_decide[i] = candidates[function->module] &&
                                         !has_code[function->module] && is_code(profile, function);
    }
    for (guint i = 0; is_in_doubt && i < profile->contexts->len; i++) {
        uint32_t function = profile_context_at(profile, i)->function;
        if (would_decide[function])
            has_code[profile_function_at(profile, function)->module] = true;
    }
    return has_code;
}

bool *ownership_of_modules(const struct profile *profile)
{
    guint count = profile->modules->len;
    bool *own = g_new0(bool, count + 1);
    g_auto(GStrv) applications = organizations_with_main(profile, false);
    for (guint i = 0; i < count; i++)
        own[i] = is_own(profile, profile_module_at(profile, i), applications);
    g_autofree bool *own_that_ran = find_code_that_ran(profile, own);
    if (memchr(own_that_ran, true, count))
        return own;

    g_autofree bool *were_run = g_new0(bool, count + 1);
    g_auto(GStrv) tools = organizations_with_main(profile, true);
    for (guint i = 0; i < count; i++)
        were_run[i] = is_what_was_run(profile_module_at(profile, i), tools);
    g_autofree bool *ran = find_code_that_ran(profile, were_run);
    for (guint i = 0; i < count; i++)
        own[i] |= ran[i];
    return own;
}

/* Without debug information, only its name shows that a template is the standard library's. */
static bool is_named_as_standard(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name;
         *at && (depth || *at != '(') && (*at != 'o' || !g_str_has_prefix(at, "operator")); at++) {
        depth += (*at == '<') - (*at == '>');
        start = *at == ' ' && depth == 0 ? at + 1 : start; /* What came before was a return type. */
    }
    return starts_with_any(start, LIST("std::", "__gnu_cxx::", "__cxxabiv1::", "boost::"));
}

bool *ownership_of_functions(const struct profile *profile)
{
    g_autofree bool *modules = ownership_of_modules(profile);
    bool *own = g_new0(bool, profile->functions->len + 1);
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        own[i] = modules[function->module] && is_code(profile, function);
        if (own[i] && profile_module_at(profile, function->module)->native)
            own[i] = !is_named_as_standard(function->name) &&
                     !(function->source && is_installed(profile, function->source));
    }
    return own;
}
