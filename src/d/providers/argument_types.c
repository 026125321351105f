#include "d/providers/argument_types.h"

#include <string.h>

#include "d/dwarf/import_types.h"
#include "d/providers/pid_names.h"
#include "d/providers/proc.h"
#include "d/providers/symbols.h"
#include "process/procfs.h"

struct file {
    struct binary *binary;
    GArray *functions;         /* NULL until a description names the file */
    struct d_debug_info *info; /* or NULL */
};

struct d_target_files {
    char **command;
    pid_t pid;
    GArray *files; /* struct file, the executable first; NULL until they are needed */
};

static void clear_file(void *pointer)
{
    struct file *file = pointer;
    g_clear_pointer(&file->info, d_debug_info_close);
    g_clear_pointer(&file->functions, g_array_unref);
    binary_close(file->binary);
}

struct d_target_files *d_target_files_new(char **command, pid_t pid)
{
    struct d_target_files *files = g_new(struct d_target_files, 1);
    *files = (struct d_target_files){command, pid, NULL};
    return files;
}

void d_target_files_free(struct d_target_files *files)
{
    g_clear_pointer(&files->files, g_array_unref);
    g_free(files);
}

bool d_is_launcher(const char *path)
{
    static const char *const launchers[] = {"bash", "busybox", "dash",   "env",     "nice", "nohup",
                                            "sh",   "setsid",  "stdbuf", "taskset", "zsh",  NULL};
    return g_strv_contains(launchers, basename(path));
}

/* A module goes by the name of its file, and not by that of a link to it. */
static bool add_file(GArray *files, const char *path)
{
    g_autofree char *real = path ? realpath(path, NULL) : NULL;
    for (guint i = 0; real && i < files->len; i++)
        if (g_str_equal(binary_name(g_array_index(files, struct file, i).binary), real))
            return true;
    struct file file = {.binary = real ? binary_open(real, real, NULL) : NULL};
    if (file.binary)
        g_array_append_val(files, file);
    return file.binary;
}

/* Each line of ldd's that names a file has "/path (0xADDRESS)" at its end. */
static void add_libraries(GArray *files, char *program)
{
    g_autofree char *output = NULL;
    if (!g_spawn_sync(NULL, (char *[]){"ldd", program, NULL}, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
                      NULL, NULL))
        return;
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
        char *end = g_strrstr(line, " (0x"), *arrow = strstr(line, " => ");
        if (end) {
            *end = '\0';
            add_file(files, arrow ? arrow + strlen(" => ") : g_strchug(line));
        }
    }
}

/* After a launcher, the program is the first of its arguments that names one. */
static void add_command(GArray *files, char **words)
{
    for (bool follows_launcher = false; *words; words++) {
        g_autofree char *path = g_find_program_in_path(*words);
        if (path && d_is_launcher(path)) {
            follows_launcher = true;
        } else if (path || !follows_launcher) {
            if (add_file(files, path))
                add_libraries(files, path);
            return;
        }
    }
}

static void add_process(GArray *files, pid_t pid)
{
    g_autofree char *program = procfs_link(pid, "exe");
    g_autoptr(GArray) vmas = procfs_vmas(pid);
    if (!add_file(files, program))
        return;
    for (guint i = 0; i < vmas->len; i++)
        if (g_array_index(vmas, struct vma, i).executable)
            add_file(files, g_array_index(vmas, struct vma, i).path);
}

/* With neither -c nor -p, the target is the process that a provider such as pid123 names. */
static GArray *files_of(struct d_target_files *target, const char *provider)
{
    if (target->files)
        return target->files;
    target->files = g_array_new(false, false, sizeof(struct file));
    g_array_set_clear_func(target->files, clear_file);
    if (target->command)
        add_command(target->files, target->command);
    else
        add_process(target->files,
                    target->pid ? target->pid
                                : (pid_t)g_ascii_strtoll(provider + strlen("pid"), NULL, 10));
    return target->files;
}

/* One question of the compiler's, and what the probes that were looked at so far agree on. */
struct search {
    d_arena *arena;
    unsigned index;
    const struct d_type *type;
    const char *obstacle; /* why there is no type, once that is certain */
};

static void consider(struct search *search, const char *function, const struct d_instance *instance,
                     bool is_return)
{
    Dwarf_Die parameters[SCRIPT_ARGUMENT_LIMIT], die;
    const char *obstacle = NULL;
    if (!instance)
        obstacle = "has no debug information";
    else if (is_return ? search->index != 1
                       : search->index >= d_instance_parameters(instance, parameters))
        obstacle = is_return ? "has its result in args[1]" : "has no such parameter";
    if (!obstacle) {
        die = is_return ? instance->die : parameters[search->index];
        g_autoptr(GPtrArray) arena = d_arena_new();
        const struct d_type *type = d_import_type(search->type ? arena : search->arena, &die);
        if (!d_is_scalar(type) && type->kind != TYPE_FLOAT)
            obstacle = "has no integer, pointer, float or double there";
        else if (search->type && !d_type_equal(search->type, type))
            obstacle = "gives it another type than the clause's other probes do";
        search->type = search->type ? search->type : type;
    }
    if (obstacle)
        search->obstacle = d_keep(search->arena, g_strdup_printf("%s %s", function, obstacle));
}

static void search_file(struct search *search, const struct d_pattern *pattern, struct file *file,
                        bool is_executable)
{
    struct d_candidate candidate =
        d_pid_candidate(pattern->parts[PART_PROVIDER], binary_name(file->binary), is_executable,
                        d_pattern_names_function_probe);
    if (!d_pattern_matches_module(pattern, &candidate))
        return;
    if (!file->functions) {
        file->functions = d_functions_read(file->binary);
        file->info = d_debug_info_open(file->binary);
    }
    for (guint i = 0; i < 2 * file->functions->len && !search->obstacle; i++) {
        const struct d_function *function =
            &g_array_index(file->functions, struct d_function, i / 2);
        bool is_return = i % 2;
        candidate.names[PART_FUNCTION] = function->name;
        candidate.names[PART_NAME] = is_return ? "return" : "entry";
        candidate.symbol = function->symbol;
        if (d_pattern_matches(pattern, &candidate))
            consider(search, function->name,
                     file->info ? d_debug_info_function(file->info, function->address) : NULL,
                     is_return);
    }

    const GArray *inlined =
        file->info && d_pattern_names_inlined(pattern) ? d_debug_info_inlined(file->info) : NULL;
    candidate.names[PART_NAME] = "entry";
    candidate.symbol = NULL;
    for (guint i = 0; inlined && i < inlined->len && !search->obstacle; i++) {
        const struct d_instance *instance = &g_array_index(inlined, struct d_instance, i);
        candidate.names[PART_FUNCTION] = instance->name;
        if (d_pattern_matches(pattern, &candidate))
            consider(search, instance->name, instance, false);
    }
}

static struct d_pattern pattern_of(const struct d_description *description)
{
    struct d_pattern pattern = {.description = description};
    memcpy(pattern.parts, description->parts, sizeof pattern.parts);
    return pattern;
}

static const char *proc_definition(struct d_description *const *descriptions, size_t count,
                                   unsigned index)
{
    const char *found = NULL;
    for (size_t i = 0; i < count; i++) {
        struct d_pattern pattern = pattern_of(descriptions[i]);
        const char *definition = d_proc_argument(&pattern, index);
        if (!definition || (found && !g_str_equal(found, definition)))
            return NULL;
        found = definition;
    }
    return found;
}

struct d_argument d_argument_type(void *self, d_arena *arena,
                                  struct d_description *const *descriptions, size_t count,
                                  unsigned index)
{
    const char *definition = proc_definition(descriptions, count, index);
    if (definition)
        return (struct d_argument){.definition = definition};

    struct search search = {.arena = arena, .index = index};
    for (size_t i = 0; i < count && !search.obstacle; i++) {
        struct d_pattern pattern = pattern_of(descriptions[i]);
        const char *provider = pattern.parts[PART_PROVIDER];
        if (!g_regex_match_simple("^pid(\\$target|[0-9]+)$", provider, G_REGEX_RAW, 0) ||
            d_pattern_names_offsets(&pattern)) {
            search.obstacle =
                g_str_equal(provider, "proc")
                    ? "the clause's probes do not all have it, with one type"
                    : "only the proc provider, and the pid provider's entry and return, have types";
            break;
        }
        GArray *files = files_of(self, provider);
        for (guint k = 0; k < files->len && !search.obstacle; k++)
            search_file(&search, &pattern, &g_array_index(files, struct file, k), !k);
    }
    if (!search.obstacle && !search.type)
        search.obstacle = "no such function is in the target or the libraries that it starts with";
    return (struct d_argument){.type = search.obstacle ? NULL : search.type,
                               .obstacle = search.obstacle};
}
