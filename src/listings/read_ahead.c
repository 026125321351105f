#include "listings/read_ahead.h"

#include "listings/module_file.h"

/* Checking a file takes as long as reading a small function of it. */
enum {
    CHECK_US = 100
};

/* Which bare code will be kept is not known yet, so a few times as much is read. */
enum {
    MAX_BARE_BYTES = 4 * MODULE_FILE_MAX_BARE_BYTES
};

struct read_ahead {
    int64_t started_unix_us;
    GThreadPool *thread; /* of one, started by a job */
    bool stopping;
    GMutex lock;
    GHashTable *files; /* by build id and path */
    struct source_files *sources;
};

struct job {
    char *path, *build_id;
    GArray *code;
    bool is_native, sampled;
};

static struct module_file *current_file(struct read_ahead *ahead, const char *path,
                                        const char *build_id)
{
    g_autofree char *key = g_strdup_printf("%s %s", build_id ?: "", path);
    g_mutex_lock(&ahead->lock);
    struct module_file *file = g_hash_table_lookup(ahead->files, key);
    g_mutex_unlock(&ahead->lock);
    if (file && module_file_is_current(file))
        return file;
    file = module_file_open(path, build_id);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
    g_hash_table_insert(ahead->files, g_steal_pointer(&key), file);
    return file;
}

/* Files are read through mappings, which fault if the file is cut short meanwhile. So one that the
 * program may be rewriting, as a build does, is left until the program has ended. */
static bool is_at_rest(const struct read_ahead *ahead, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           status.st_ctim.tv_sec * G_USEC_PER_SEC + status.st_ctim.tv_nsec / 1000 <
               ahead->started_unix_us;
}

static bool is_stopping(const struct read_ahead *ahead)
{
    return __atomic_load_n(&ahead->stopping, __ATOMIC_RELAXED);
}

/* Asks what listings/module.c will ask. */
static void read_function(struct module_file *file, struct lines_range code, bool sampled)
{
    /* The answers are dropped, but libdw keeps the unit and the line table that it has parsed. */
    g_autoptr(lines_function_t) described =
        file->packaged && !sampled ? NULL : module_file_describe(file, code.start);
    if (described)
        g_array_unref(lines_rows(file->lines, described, code));
    if (!sampled && !file->packaged && !file->lines &&
        (file->bare_bytes_ahead += code.end - code.start) > MAX_BARE_BYTES)
        return;

    g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(struct module_reference));
    module_file_references(file, code, references);
    for (unsigned i = 0, count = references->len; i < count; i++) {
        const struct module_target *target =
            g_array_index(references, struct module_reference, i).target;
        if (target->cold.end)
            module_file_references(file, target->cold, references);
    }
}

static void read_code(struct read_ahead *ahead, const struct job *job)
{
    struct module_file *file = NULL;
    int64_t next_check_us = 0;
    for (unsigned i = 0; i < job->code->len && !is_stopping(ahead); i++) {
        if (g_get_monotonic_time() >= next_check_us) {
            if (!is_at_rest(ahead, job->path))
                break;
            next_check_us = g_get_monotonic_time() + CHECK_US;
        }
        file = file ?: current_file(ahead, job->path, job->build_id);
        if (file->binary)
            read_function(file, g_array_index(job->code, struct lines_range, i), job->sampled);
    }
}

static void run_job(void *item, void *self)
{
    struct job *job = item;
    struct read_ahead *ahead = self;
    if (job->is_native)
        read_code(ahead, job);
    else if (!is_stopping(ahead) && g_path_is_absolute(job->path) && is_at_rest(ahead, job->path))
        source_files_keep(ahead->sources, job->path);
    g_array_unref(job->code);
    g_free(job->build_id);
    g_free(job->path);
    g_free(job);
}

struct read_ahead *read_ahead_new(void)
{
    struct read_ahead *ahead = g_new(struct read_ahead, 1);
    *ahead = (struct read_ahead){
        .started_unix_us = g_get_real_time(),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                       (GDestroyNotify)module_file_close),
        .sources = source_files_new(),
    };
    g_mutex_init(&ahead->lock);
    return ahead;
}

void read_ahead_add(struct read_ahead *ahead, const struct profile_module *module, GArray *code,
                    bool sampled)
{
    struct job job = {g_strdup(module->path), g_strdup(module->build_id), g_array_ref(code),
                      module->native, sampled};
    if (!ahead->thread)
        ahead->thread = g_thread_pool_new(run_job, ahead, 1, TRUE, NULL);
    g_thread_pool_push(ahead->thread, g_memdup2(&job, sizeof job), NULL);
}

void read_ahead_stop(struct read_ahead *ahead)
{
    __atomic_store_n(&ahead->stopping, true, __ATOMIC_RELAXED);
    if (ahead->thread)
        g_thread_pool_free(g_steal_pointer(&ahead->thread), FALSE, TRUE);
    ahead->stopping = false;
}

struct module_file *read_ahead_file(struct read_ahead *ahead, const struct profile_module *module)
{
    return current_file(ahead, module->path, module->build_id);
}

const struct source_files *read_ahead_sources(const struct read_ahead *ahead)
{
    return ahead->sources;
}

void read_ahead_free(struct read_ahead *ahead)
{
    read_ahead_stop(ahead);
    g_hash_table_unref(ahead->files);
    source_files_free(ahead->sources);
    g_mutex_clear(&ahead->lock);
    g_free(ahead);
}
