#include "process/unwinder.h"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>
#include <string.h>

#include "arch/host.h"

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

static int load_tables(Dwfl_Module *module, G_GNUC_UNUSED void **data, const char *name,
                       G_GNUC_UNUSED Dwarf_Addr start, G_GNUC_UNUSED void *argument)
{
    Dwarf_Addr bias;
    /* For a module that is no file, libdw would stop the process itself to read it. */
    if (name[0] == '/' && !strstr(name, "(deleted)"))
        dwfl_module_eh_cfi(module, &bias);
    return DWARF_CB_OK;
}

struct unwinder *unwinder_new(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = no_debug_file};
    Dwfl *session = dwfl_begin(&callbacks);
    if (session && dwfl_linux_proc_report(session, pid) == 0 &&
        dwfl_report_end(session, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(session, pid, true) == 0)
        dwfl_getmodules(session, load_tables, NULL, 0);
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

GArray *unwinder_stack(struct unwinder *unwinder, pid_t tid)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct stack_frame));
    if (unwinder)
        dwfl_getthread_frames((Dwfl *)unwinder, tid, add_frame, frames);
    return frames;
}

void unwinder_free(struct unwinder *unwinder)
{
    dwfl_end((Dwfl *)unwinder);
}
