#include "record/launcher.h"

#include "record/collect/catalog.h"
#include "record/collect/results.h"
#include "record/tasks.h"

void launcher_notice_image(const struct image *image, pid_t pid)
{
    struct recording *recording = image->recording;
    if (!recording->may_be_launcher || !image->runtime)
        return;
    recording->may_be_launcher = false;
    if (pid != recording->pid || !recording->images->len)
        return;

    /* What the script has left running in the background stays in. */
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *earlier = recording->images->pdata[i];
        if (!earlier->retired)
            members_discover(earlier);
        for (guint j = 0; j < earlier->processes->len; j++) {
            struct process_record *process = earlier->processes->pdata[j];
            process->left_out = process->pid == pid || process->end_ns || members_has_died(process);
        }
    }
    results_free(recording->results);
    recording->results = results_new(recording);
    catalog_forget_refusals(recording);
    recording_note(recording,
                   "What the script did before it became %s is left out; --native keeps it.",
                   image->runtime->name);
}
