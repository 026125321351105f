#include "runtimes/runtime.h"

/* Both follow ruby_init and come before any Ruby code. The second serves programs that embed it. */
static const char *const triggers[] = {"ruby_options", "ruby_init_loadpath", NULL};

/* A thread meets these as it blocks or wakes. They stay patched, so none may be hot. */
static const char *const attach_triggers[] = {
    "rb_native_mutex_lock", "rb_native_mutex_unlock",     "rb_nogvl",
    "rb_thread_check_ints", "rb_fiber_scheduler_current", NULL,
};

const struct runtime runtime_ruby = {
    .name = "ruby",
    .adapter = "ruby.so",
    .launcher_symbols = (const char *const[]){"ruby_run_node", NULL},
    .triggers = triggers,
    .attach_triggers = attach_triggers,
    .extension_symbols = (const char *const[]){"Init_*", NULL},
};
