/* The formats are in the kernel's tools/perf/Documentation: jit-interface and
 * jitdump-specification.
 */
#include "stacks/native/jit_names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"

#define JITDUMP_MAGIC 0x4a695444

enum {
    CODE_LOAD = 0,
    CODE_MOVE = 1,
    CHUNK_BYTES = 1 << 16,
    MAX_NAME_BYTES = 1024
};

struct code {
    uint64_t start, end;
    const struct stack_function *function; /* once it has been sampled */
    char name[];
};

struct log {
    char *path; /* or NULL */
    int fd;
    uint64_t offset;
};

struct jit_names {
    pid_t pid;
    struct function_table *functions;
    struct log map, dump;
    GTree *codes; /* none of them overlap */
    bool fresh;
};

struct dump_record {
    uint32_t kind, size;
    uint64_t time;
    uint32_t pid, tid;
    uint64_t unused, address;
    union {
        struct {
            uint64_t size, index;
            char name[MAX_NAME_BYTES];
        } load;
        struct {
            uint64_t address, size;
        } move;
    };
};

/* Ranges that overlap count as equal. */
static int compare_codes(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct code *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

struct jit_names *jit_names_new(pid_t pid, struct function_table *functions)
{
    struct jit_names *names = g_new(struct jit_names, 1);
    *names = (struct jit_names){
        .pid = pid,
        .functions = functions,
        .map = {.fd = -1},
        .dump = {.fd = -1},
        .codes = g_tree_new_full(compare_codes, NULL, g_free, NULL),
    };
    return names;
}

static void close_log(struct log *log)
{
    if (log->fd >= 0)
        close(log->fd);
    g_free(log->path);
}

void jit_names_free(struct jit_names *names)
{
    close_log(&names->map);
    close_log(&names->dump);
    g_tree_unref(names->codes);
    g_free(names);
}

void jit_names_notice_mapping(struct jit_names *names, const char *path)
{
    const char *name = strrchr(path, '/');
    if (!names->dump.path && name && g_pattern_match_simple("/jit*.dump", name))
        names->dump.path = g_strdup_printf("/proc/%d/root%s", names->pid, path);
}

void jit_names_expire(struct jit_names *names)
{
    names->fresh = false;
}

/* New code takes the place of any that was at its addresses. */
static void add_code(struct jit_names *names, uint64_t start, uint64_t size, const char *name)
{
    if (start + size <= start)
        return;
    struct code *code = g_malloc(sizeof *code + strlen(name) + 1);
    *code = (struct code){.start = start, .end = start + size};
    memcpy(code->name, name, strlen(name) + 1);
    while (g_tree_remove(names->codes, code))
        ;
    g_tree_insert(names->codes, code, code);
}

static struct code *code_at(const struct jit_names *names, uint64_t address)
{
    return g_tree_lookup(names->codes, &(struct code){.start = address, .end = address + 1});
}

/* Anyone can put a file in /tmp, so it counts only if it is the process's user's. */
static bool open_log(const struct jit_names *names, struct log *log)
{
    struct stat file;
    if (log->fd >= 0 || !log->path)
        return log->fd >= 0;
    int fd = open(log->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
        file.st_uid == procfs_status(names->pid, "Uid"))
        log->fd = fd;
    else if (fd >= 0)
        close(fd);
    return log->fd >= 0;
}

static void read_map(struct jit_names *names)
{
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    for (ssize_t size; (size = pread(names->map.fd, chunk, CHUNK_BYTES, names->map.offset)) > 0;) {
        char *line = chunk;
        for (char *end, *rest; (end = memchr(line, '\n', chunk + size - line)); line = end + 1) {
            *end = '\0';
            uint64_t start = g_ascii_strtoull(line, &rest, 16);
            uint64_t bytes = g_ascii_strtoull(rest, &rest, 16);
            add_code(names, start, bytes, g_strstrip(rest));
        }
        /* The last line may still be being written. One that fills a chunk is passed over. */
        if (line == chunk && size < CHUNK_BYTES)
            break;
        names->map.offset += line == chunk ? size : line - chunk;
    }
}

static void read_dump(struct jit_names *names)
{
    struct log *log = &names->dump;
    uint32_t header[3]; /* the magic number, a version and the header's size */
    if (!log->offset && pread(log->fd, header, sizeof header, 0) == sizeof header &&
        header[0] == JITDUMP_MAGIC)
        log->offset = header[2];
    while (log->offset) {
        struct dump_record record = {0};
        const struct code *moved;
        ssize_t size = pread(log->fd, &record, sizeof record - 1, (off_t)log->offset);
        if (record.size < offsetof(struct dump_record, pid) ||
            size < (ssize_t)MIN(record.size, sizeof record - 1))
            break;
        log->offset += record.size;
        if (record.kind == CODE_LOAD)
            add_code(names, record.address, record.load.size, record.load.name);
        else if (record.kind == CODE_MOVE && (moved = code_at(names, record.address)))
            add_code(names, record.move.address, record.move.size, moved->name);
    }
}

const struct stack_function *jit_names_find(struct jit_names *names, uint64_t address)
{
    if (!names->map.path)
        names->map.path =
            g_strdup_printf("/proc/%d/root/tmp/perf-%d.map", names->pid, procfs_own_id(names->pid));
    if (!names->fresh && open_log(names, &names->map))
        read_map(names);
    if (!names->fresh && open_log(names, &names->dump))
        read_dump(names);
    names->fresh = true;

    struct code *code = code_at(names, address);
    if (code && !code->function && *code->name)
        code->function = function_table_add(
            names->functions, (struct stack_function){.name = code->name, .module = "[jit]"});
    return code ? code->function : NULL;
}
