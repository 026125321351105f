#pragma once

/* Both follow ruby_init and come before any Ruby code. The second serves programs that embed it. */
#define RUBY_TRIGGERS "ruby_options", "ruby_init_loadpath"

/* Between them they cover blocking, allocating, yielding and calling from C. */
#define RUBY_ATTACH_TRIGGERS                                                                       \
    "rb_nogvl", "rb_ensure", "rb_wb_protected_newobj_of", "ruby_xmalloc", "rb_funcallv",           \
        "rb_yield", "rb_hash_aref", "rb_ary_push", "rb_gc_writebarrier", "rb_vm_exec",             \
        "rb_time_interval", "rb_fiber_scheduler_current"
