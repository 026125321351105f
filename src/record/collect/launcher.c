#include "record/collect/launcher.h"

void launcher_notice_exec(struct collection *collection, const struct exec_state *exec, pid_t pid)
{
    struct run *run = exec->run;
    if (!collection->may_be_launcher || !exec->runtime)
        return;
    collection->may_be_launcher = false;
    if (pid != run->program.pid || !collection->tasks->execs->len)
        return;

    /* What the script has left running in the background stays in. */
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_exec(&at);)
        if (!at.exec->retired)
            tasks_discover(collection->tasks, at.exec);
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_process(&at);)
        at.process->left_out =
            at.process->pid == pid || at.process->end_ns || tasks_has_died(at.process);
    results_free(collection->results);
    collection->results = results_new(run, collection->catalog);
    catalog_forget_refusals(collection->catalog);
    notes_add(run->notes, "What the script did before it became %s is left out; --native keeps it.",
              exec->runtime->name);
}
