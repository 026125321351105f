#include "record/inject/loader.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "process/mapped_file.h"
#include "process/procfs.h"
#include "record/inject/agent_blob.h"
#include "segment/adapter.h"
#include "segment/pages.h"
#include "segment/stubs.h"

enum {
    PLACEMENT_TRIES = 8
};

G_STATIC_ASSERT(sizeof(struct patch) == sizeof(struct plan_patch));

struct planned {
    guint mapping;
    uint8_t *uses;
};

static bool covers(const struct mapping *mapping, const struct vma *vma)
{
    return vma->inode == mapping->inode && vma->start < mapping->code_end &&
           vma->end > mapping->code_start;
}

static bool is_known(const GArray *mappings, const struct vma *vma)
{
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (covers(mapping, vma) ||
            (mapping->stubs_start <= vma->start && vma->start < mapping->stubs_end))
            return true;
    }
    return false;
}

static bool is_mapped(const struct mapping *mapping, const GArray *vmas)
{
    for (guint i = 0; i < vmas->len; i++)
        if (covers(mapping, &g_array_index(vmas, struct vma, i)))
            return true;
    return false;
}

bool loader_all_mapped(const struct process_record *process, const GArray *vmas)
{
    for (guint i = 0; i < process->mappings->len; i++)
        if (!is_mapped(&g_array_index(process->mappings, struct mapping, i), vmas))
            return false;
    return true;
}

void loader_publish_stub_areas(const struct process_record *process, int memory)
{
    g_autofree struct stub_areas *all = g_new(struct stub_areas, 1);
    all->count = 0;
    for (guint i = 0; i < process->mappings->len && all->count < MAX_STUB_AREAS; i++) {
        const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);
        if (mapping->stubs_start && mapping->uses)
            all->areas[all->count++] = (struct stub_area){mapping->stubs_start, mapping->stubs_end};
    }
    uint64_t address = process->exec->agent_address + agent_blob_header()->stub_areas;
    procfs_poke(memory, address + offsetof(struct stub_areas, areas), all->areas,
                all->count * sizeof *all->areas);
    procfs_poke(memory, address, &all->count, sizeof all->count);
}

static bool is_stub_file(const struct vma *vma)
{
    return g_str_has_prefix(vma->path, "/memfd:" LOADER_STUB_FILE);
}

/* A child's list of mappings is its parent's from just before the fork. Another thread may have
 * loaded or unloaded a library in between. */
static bool has_stubs_at(const GArray *vmas, uint64_t start)
{
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (vma->start <= start && start < vma->end)
            return vma->executable && (!vma->inode || is_stub_file(vma));
    }
    return false;
}

void loader_drop_unmapped(struct process_record *process, const GArray *vmas, struct remote *remote)
{
    for (guint i = process->mappings->len; i--;) {
        const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);
        if (is_mapped(mapping, vmas))
            continue;
        struct stub_area stubs = {mapping->stubs_start, mapping->stubs_end};
        g_array_remove_index(process->mappings, i);
        if (stubs.start)
            loader_publish_stub_areas(process, remote->memory);
        if (has_stubs_at(vmas, stubs.start))
            remote_syscall(remote, SYS_munmap, stubs.start, stubs.end - stubs.start);
    }
}

/* False if the segment is not code. */
static bool code_pages(const Elf64_Phdr *segment, uint64_t bias, uint64_t *start, uint64_t *end)
{
    *start = page_start(bias + segment->p_vaddr);
    *end = whole_pages(bias + segment->p_vaddr + segment->p_memsz);
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

GArray *loader_patch_lists(const struct binary *binary, uint64_t bias, const GArray *patches)
{
    GArray *lists = g_array_new(FALSE, FALSE, sizeof(struct patch_list));
    size_t count;
    guint next = 0;
    for (const Elf64_Phdr *segment = binary_segments(binary, &count); count--; segment++) {
        struct patch_list list = {0, 0, segment->p_flags & PF_W, 0};
        if (!code_pages(segment, bias, &list.code_start, &list.code_end))
            continue;
        for (; next < patches->len &&
               g_array_index(patches, struct plan_patch, next).address < list.code_end;
             next++)
            list.count++;
        if (list.count)
            g_array_append_val(lists, list);
    }
    return lists;
}

static void find_code(struct mapping *mapping, const struct binary *binary)
{
    size_t count;
    uint64_t start, end;
    for (const Elf64_Phdr *segment = binary_segments(binary, &count); count--; segment++) {
        if (code_pages(segment, mapping->bias, &start, &end)) {
            mapping->code_start = MIN(mapping->code_start, start);
            mapping->code_end = MAX(mapping->code_end, end);
        }
    }
}

static void note_libc(const struct exec_state *exec, const struct binary *binary, uint64_t bias)
{
    uint64_t dlopen =
        exec->runtime && !exec->reader.segment->libc.dlopen ? binary_export(binary, "dlopen") : 0;
    if (!dlopen)
        return;
    struct libc_functions libc = {dlopen, binary_export(binary, "dlsym"),
                                  binary_export(binary, "dlerror")};
    if (libc.dlsym && libc.dlerror)
        exec->reader.segment->libc =
            (struct libc_functions){libc.dlopen + bias, libc.dlsym + bias, libc.dlerror + bias};
}

static void add_mapping(struct planner *planner, struct process_record *process,
                        const struct vma *vma, GArray *planned)
{
    struct run *run = process->exec->run;
    struct mapping mapping = {.code_start = vma->start, .code_end = vma->end, .inode = vma->inode};
    struct planned entry = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(binary_t) binary = planner_find_binary(planner, vma);
    if (!binary)
        binary = vma->inode ? mapped_file_open(procfs_live_thread(process->pid), vma, &error)
                            : binary_open_vdso(NULL);

    uint64_t address;
    if (binary && binary_address_of_mapping(binary, vma->offset, &address)) {
        mapping.bias = vma->start - address;
        find_code(&mapping, binary);
        note_libc(process->exec, binary, mapping.bias);
        /* The vDSO makes a system call for a clock that it cannot read itself. */
        if (vma->inode || run_client(run)->wants_syscalls)
            mapping.module = planner_get(planner, process, g_steal_pointer(&binary), mapping.bias,
                                         &entry.uses, &mapping.plan);
        else if ((mapping.module = planner_get_unpatched(planner, g_steal_pointer(&binary))))
            mapping.plan = mapping.module->plan;
    }

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    if (error && !process->exec->runtime)
        notes_add(run->notes, "Some code was not measured: %s.", error->message);
    entry.mapping = process->mappings->len;
    g_array_append_val(process->mappings, mapping);
    if (entry.uses)
        g_array_append_val(planned, entry);
}

/* A measured function that ends in a jump is closed by the return of the function it jumps to. */
static void follow_tail_jumps(const struct process_record *process, GArray *planned)
{
    GHashTable *symbols = process->exec->tail_called;
    const struct run *run = process->exec->run;
    bool grew = run_has_filters(run) || process->exec->runtime || run_client(run)->choose_functions;
    while (grew) {
        grew = false;
        for (guint i = 0; i < planned->len; i++) {
            const struct planned *entry = &g_array_index(planned, struct planned, i);
            const struct mapping *mapping =
                &g_array_index(process->mappings, struct mapping, entry->mapping);
            grew |= plan_follow_tail_jumps(mapping->plan, entry->uses, symbols);
        }
    }
}

static bool is_new_module(const struct process_record *process, const struct vma *vma)
{
    bool is_module = vma->inode ? vma->path[0] == '/' : !strcmp(vma->path, "[vdso]");
    return vma->executable && !vma->writable && !vma->shared && is_module && !is_stub_file(vma) &&
           !is_known(process->mappings, vma);
}

bool loader_plan_ahead(struct planner *planner, const struct process_record *process)
{
    g_autoptr(GArray) vmas = procfs_vmas(process->pid);
    bool any = false;
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (!vma->inode || !is_new_module(process, vma))
            continue;
        g_autoptr(binary_t) known = planner_find_binary(planner, vma);
        struct binary *binary = known ? NULL : mapped_file_open(process->pid, vma, NULL);
        any |= binary && planner_get_ahead(planner, process, binary);
    }
    return any;
}

GArray *loader_plan(struct planner *planner, struct process_record *process, const GArray *vmas)
{
    GArray *planned = g_array_new(FALSE, FALSE, sizeof(struct planned));

    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (is_new_module(process, vma))
            add_mapping(planner, process, vma, planned);
    }

    g_mutex_lock(&process->exec->run->lock);
    follow_tail_jumps(process, planned);
    g_mutex_unlock(&process->exec->run->lock);
    return planned;
}

void loader_note_missed(const struct process_record *process)
{
    g_autoptr(GArray) vmas = procfs_vmas(process->pid);
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (vma->inode && is_new_module(process, vma))
            notes_add(process->exec->run->notes,
                      "Calls in %s were not counted: %s loaded it, and has no symbol by which its "
                      "loader could be watched. Profile a build that is not stripped.",
                      vma->path, process->exec->executable);
    }
}

void loader_give_up(struct process_record *process, struct mapping *mapping, const char *why)
{
    notes_add(process->exec->run->notes, "Calls in %s were not counted: %s.",
              binary_name(mapping->module->binary), why);
    g_clear_pointer(&mapping->uses, g_bytes_unref);
}

uint64_t loader_gap_near(const struct mapping *mapping, const GArray *vmas, uint64_t size)
{
    uint64_t start, end;
    binary_extent(mapping->module->binary, &start, &end);
    return procfs_gap_near(vmas, mapping->bias + start, mapping->bias + end, size);
}

void loader_take_space(GArray *vmas, uint64_t start, uint64_t size)
{
    struct vma taken = {.start = start, .end = start + size, .path = g_strdup("")};
    guint at = 0;
    while (at < vmas->len && g_array_index(vmas, struct vma, at).start < start)
        at++;
    g_array_insert_val(vmas, at, taken);
}

/* Another thread may map something into the chosen gap before we do, so this tries several times.
 */
static bool map_stubs(struct mapping *mapping, struct remote *remote, GArray **vmas)
{
    uint64_t size = whole_pages(plan_stub_size(mapping->plan));
    for (int try = 0; try < PLACEMENT_TRIES; try++) {
        uint64_t address = loader_gap_near(mapping, *vmas, size);
        if (address && remote_syscall(remote, SYS_mmap, address, size, PROT_READ | PROT_EXEC,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                                      UINT64_MAX) == (int64_t)address) {
            loader_take_space(*vmas, address, size);
            mapping->stubs_start = address;
            mapping->stubs_end = address + size;
            return true;
        }
        g_array_unref(*vmas);
        *vmas = procfs_vmas(remote->tid);
    }
    return false;
}

static uint32_t counter_offset(struct exec_state *exec, const struct mapping *mapping)
{
    uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(exec->counter_offsets, mapping->module));
    size_t bytes = plan_counter_count(mapping->plan) * sizeof(uint64_t);
    if (!offset && bytes <= exec->settings.slot_bytes - exec->next_counter_offset) {
        offset = exec->next_counter_offset;
        exec->next_counter_offset += (uint32_t)bytes;
        if (bytes)
            g_hash_table_insert(exec->counter_offsets, mapping->module, GUINT_TO_POINTER(offset));
    }
    return offset;
}

void loader_find_hooks(const struct exec_state *exec, uint64_t hooks[HOOK_COUNT])
{
    for (size_t i = 0; i < HOOK_COUNT; i++)
        hooks[i] = exec->agent_address + agent_blob_header()->hooks[i];
}

GArray *loader_link(const struct mapping *mapping, struct plan_placement placement, uint8_t *stubs)
{
    const uint8_t *uses = g_bytes_get_data(mapping->uses, NULL);
    const struct module *module = mapping->module;
    size_t count = plan_function_count(mapping->plan);
    g_autofree uint32_t *ids = g_new(uint32_t, count + 1);
    g_autofree uint32_t *arguments = g_new(uint32_t, module->probes->len + 1);
    for (size_t i = 0; i < count; i++)
        ids[i] = uses[i] == PLAN_MEASURED ? modules_function_id(module, i) : 0;
    for (guint i = 0; i < module->probes->len; i++)
        arguments[i] = g_array_index(module->probes, struct client_probe, i).argument;

    placement.uses = uses;
    placement.function_ids = ids;
    placement.probe_arguments = arguments;
    return plan_link(mapping->plan, &placement, stubs);
}

/* A debugger, another profiler or the program itself may have changed the code. */
static bool code_is_as_in_file(const struct mapping *mapping, int memory)
{
    size_t count;
    const Elf64_Phdr *segment = binary_segments(mapping->module->binary, &count);
    for (; count--; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        const uint8_t *file =
            binary_bytes(mapping->module->binary, segment->p_vaddr, segment->p_filesz);
        g_autofree uint8_t *code = g_malloc(segment->p_filesz + 1);
        if (!file ||
            !procfs_peek(memory, mapping->bias + segment->p_vaddr, code, segment->p_filesz) ||
            memcmp(file, code, segment->p_filesz) != 0)
            return false;
    }
    return true;
}

/* With proc_mem.force_override=ptrace, the kernel lets only a tracer write to read-only pages. */
static bool write_stubs(struct remote *remote, const struct mapping *mapping, const uint8_t *stubs,
                        size_t size)
{
    uint64_t start = mapping->stubs_start, length = mapping->stubs_end - start;
    return procfs_poke(remote->memory, start, stubs, size) ||
           (remote_syscall(remote, SYS_mprotect, start, length, PROT_READ | PROT_WRITE) == 0 &&
            procfs_poke(remote->memory, start, stubs, size) &&
            remote_syscall(remote, SYS_mprotect, start, length, PROT_READ | PROT_EXEC) == 0);
}

/* Returns why not, or NULL. */
static const char *stage(struct process_record *process, struct mapping *mapping,
                         struct remote *remote, GArray **vmas, GArray **patches)
{
    struct exec_state *exec = process->exec;
    if (plan_refusal(mapping->plan))
        return plan_refusal(mapping->plan);
    if (exec->settings.adapter_options & ADAPTER_ATTACHED &&
        !code_is_as_in_file(mapping, remote->memory))
        return "its code in memory differs from the file; restart the program if the file was "
               "replaced, or if calltime was killed while attached";
    if (!counter_offset(exec, mapping))
        return "there is no room for its instruction counters";
    if (!map_stubs(mapping, remote, vmas))
        return "there is no free address space near it";

    size_t size = plan_stub_size(mapping->plan);
    g_autofree uint8_t *stubs = g_malloc(size);
    struct plan_placement placement = {.bias = mapping->bias,
                                       .stub_address = mapping->stubs_start,
                                       .counter_offset = counter_offset(exec, mapping)};
    loader_find_hooks(exec, placement.hooks);
    *patches = loader_link(mapping, placement, stubs);
    if (write_stubs(remote, mapping, stubs, size))
        return NULL;
    g_clear_pointer(patches, g_array_unref);
    return g_strerror(errno);
}

GArray *loader_copy_stubs(struct process_record *process, struct mapping *mapping,
                          struct remote *remote, GArray **vmas)
{
    GArray *patches = NULL;
    const char *why_not = stage(process, mapping, remote, vmas, &patches);
    if (why_not)
        loader_give_up(process, mapping, why_not);
    return patches;
}

struct mapping *loader_take_planned(struct process_record *process, GArray *planned, guint index)
{
    struct planned *entry = &g_array_index(planned, struct planned, index);
    struct mapping *mapping = &g_array_index(process->mappings, struct mapping, entry->mapping);
    mapping->uses =
        g_bytes_new_take(g_steal_pointer(&entry->uses), plan_function_count(mapping->plan));
    return mapping;
}

static void clear_staged(void *staged)
{
    g_array_unref(((struct staged *)staged)->patches);
}

GArray *loader_stage(struct process_record *process, GArray *planned, struct remote *remote)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct staged));
    g_autoptr(GArray) vmas = planned->len ? procfs_vmas(remote->tid) : NULL;
    g_array_set_clear_func(all, clear_staged);

    for (guint i = 0; i < planned->len; i++) {
        struct mapping *mapping = loader_take_planned(process, planned, i);
        struct staged staged = {g_array_index(planned, struct planned, i).mapping,
                                loader_copy_stubs(process, mapping, remote, &vmas)};
        if (staged.patches)
            g_array_append_val(all, staged);
    }
    if (all->len)
        loader_publish_stub_areas(process, remote->memory);
    g_array_unref(planned);
    return all;
}

void loader_raise_semaphores(const struct mapping *mapping, int memory, int amount)
{
    const GArray *probes = mapping->module->probes;
    for (guint i = 0; i < probes->len; i++) {
        uint64_t semaphore = g_array_index(probes, struct client_probe, i).semaphore;
        uint16_t count;
        if (semaphore && procfs_peek(memory, mapping->bias + semaphore, &count, sizeof count)) {
            count += amount;
            procfs_poke(memory, mapping->bias + semaphore, &count, sizeof count);
        }
    }
}
