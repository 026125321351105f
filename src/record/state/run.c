#include "record/state/run.h"

#include <errno.h>

#include "process/procfs.h"
#include "profile/command_line.h"
#include "record/state/settings.h"

bool run_init(struct run *run, const struct record_options *options, GError **error)
{
    g_auto(GStrv) words = options->command ? NULL : procfs_arguments(options->pid);
    *run = (struct run){
        .options = *options,
        .timeline.warming_up = options->delay_seconds > 0,
        .notes = notes_new(),
    };
    program_init(&run->program, options->command ? 0 : options->pid,
                 command_line_masked(options->command ?: words));
    g_mutex_init(&run->lock);
    bool valid = settings_init(&run->settings, options, error);
    run->timeline.started_ns = run->timeline.measured_from_ns = run_now(run);
    run->timeline.started_unix_ns = g_get_real_time() * 1000;
    return valid;
}

void run_clear(struct run *run)
{
    program_clear(&run->program);
    notes_free(run->notes);
    g_mutex_clear(&run->lock);
}

bool run_fail(GError **error, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "%s: %s", text, cause);
    return false;
}
