#include "runtimes/runtime.h"

/* Both follow ruby_init and come before any Ruby code. The second serves programs that embed it. */
static const char *const triggers[] = {"ruby_options", "ruby_init_loadpath", NULL};

/* Between them they cover blocking, allocating, yielding and calling from C. */
static const char *const attach_triggers[] = {
    "rb_nogvl",     "rb_ensure",        "rb_wb_protected_newobj_of",
    "ruby_xmalloc", "rb_funcallv",      "rb_yield",
    "rb_hash_aref", "rb_ary_push",      "rb_gc_writebarrier",
    "rb_vm_exec",   "rb_time_interval", "rb_fiber_scheduler_current",
    NULL,
};

const struct runtime runtime_ruby = {
    .name = "ruby",
    .adapter = "ruby.so",
    .launcher_symbols = (const char *const[]){"ruby_run_node", NULL},
    .triggers = triggers,
    .attach_triggers = attach_triggers,
    .extension_symbols = (const char *const[]){"Init_*", NULL},
};
