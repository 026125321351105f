#include "runtimes/ruby/threads.h"

#include "runtimes/session.h"

static ruby_value send_to(ruby_value receiver, const char *method)
{
    return rb.funcallv(receiver, rb.intern(method), 0, NULL);
}

static ruby_value describe_one(ruby_value thread)
{
    /* It is nil before the thread has started, and while it is on no system thread. */
    int32_t tid = ruby_small_integer(send_to(thread, "native_thread_id"));
    struct interpreter_frames frames = {
        .root = (uintptr_t)&ruby_thread_of(thread)->pointers[rb.version.context_pointer],
        .kind = INTERPRETER_RUBY,
        .version = rb.version.major * 100 + rb.version.minor,
        .ruby.frame_size = rb.version.frame_size,
    };
    if (tid)
        agent.show_frames(tid, &frames);
    ruby_value name = send_to(thread, "name");
    if (tid && ruby_type(name))
        agent.name_thread(tid, rb.string_value_cstr(&name));
    return thread;
}

static ruby_value describe_all(ruby_value unused)
{
    volatile ruby_value threads = send_to(rb.path2class("Thread"), "list");
    for (long i = 0; ruby_type(rb.ary_entry(threads, i)); i++)
        describe_one(rb.ary_entry(threads, i));
    return unused;
}

void ruby_threads_describe(ruby_value thread)
{
    agent.begin_own_work();
    ruby_protect(describe_one, thread);
    agent.end_own_work();
}

void ruby_threads_describe_all(void)
{
    ruby_protect(describe_all, 0);
}
