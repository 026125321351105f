#include "runtimes/runtime.h"

#include "runtimes/ruby/triggers.h"

const struct runtime runtime_ruby = {
    .name = "ruby",
    .adapter = "ruby.so",
    .launcher_symbols = (const char *const[]){"ruby_run_node", NULL},
    .triggers = (const char *const[]){RUBY_TRIGGERS, NULL},
    .attach_triggers = (const char *const[]){RUBY_ATTACH_TRIGGERS, NULL},
    .extension_symbols = (const char *const[]){"Init_*", NULL},
};
