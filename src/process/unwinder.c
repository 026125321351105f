#include "process/unwinder.h"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>
#include <string.h>

#include "arch/host.h"
#include "process/procfs.h"

enum {
    MAX_FRAMES = 4096
};

/* .eh_frame is enough, and looking for more would lengthen the pause. */
static int no_debug_file(G_GNUC_UNUSED Dwfl_Module *module, G_GNUC_UNUSED void **data,
                         G_GNUC_UNUSED const char *name, G_GNUC_UNUSED Dwarf_Addr base,
                         G_GNUC_UNUSED const char *file, G_GNUC_UNUSED const char *link,
                         G_GNUC_UNUSED GElf_Word checksum, G_GNUC_UNUSED char **found)
{
    return -1;
}

/* A process in a container names its files from its own root. `*data` is one of its threads. */
static int find_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                     char **found, Elf **elf)
{
    g_autofree char *in_root = g_strdup_printf("/proc/%d/root%s", GPOINTER_TO_INT(*data), name);
    bool is_there = name[0] == '/' && g_file_test(in_root, G_FILE_TEST_IS_REGULAR);
    return dwfl_linux_proc_find_elf(module, data, is_there ? in_root : name, base, found, elf);
}

static int load_tables(Dwfl_Module *module, void **data, const char *name,
                       G_GNUC_UNUSED Dwarf_Addr start, void *tid)
{
    Dwarf_Addr bias;
    *data = tid;
    /* For a module that is no file, libdw would stop the process itself to read it. */
    if (name[0] == '/' && !strstr(name, "(deleted)"))
        dwfl_module_eh_cfi(module, &bias);
    return DWARF_CB_OK;
}

struct unwinder *unwinder_new(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_file,
                                             .find_debuginfo = no_debug_file};
    pid_t tid = procfs_live_thread(pid);
    Dwfl *session = dwfl_begin(&callbacks);
    if (session && dwfl_linux_proc_report(session, tid) == 0 &&
        dwfl_report_end(session, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(session, tid, true) == 0)
        dwfl_getmodules(session, load_tables, GINT_TO_POINTER(tid), 0);
    return (struct unwinder *)session;
}

static int add_frame(Dwfl_Frame *state, void *argument)
{
    GArray *frames = argument;
    struct stack_frame frame = {0};
    if (!dwfl_frame_pc(state, &frame.pc, &frame.interrupted))
        return DWARF_CB_ABORT;
#if _ELFUTILS_PREREQ(0, 188)
    Dwarf_Word sp;
    if (frames->len && dwfl_frame_reg(state, host.dwarf_sp, &sp) == 0)
        g_array_index(frames, struct stack_frame, frames->len - 1).return_slot =
            host_return_slot(sp);
#endif
    g_array_append_val(frames, frame);
    return frames->len < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

GArray *unwinder_stack(struct unwinder *unwinder, struct tracee *tracee)
{
    cpu_registers_t registers;
    pid_t tid = tracee->remote.tid;
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct stack_frame));
    /* libdw reads the registers from the thread itself. */
    bool swapped = !tracee_program_registers(tracee, &registers) && cpu_store(tid, &registers);
    if (unwinder)
        dwfl_getthread_frames((Dwfl *)unwinder, tid, add_frame, frames);
    if (swapped)
        tracee_store_registers(tracee);
    return frames;
}

void unwinder_free(struct unwinder *unwinder)
{
    dwfl_end((Dwfl *)unwinder);
}
