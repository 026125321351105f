/*
 * Ruby has no public way to make a blocked thread reach a safe point without ending its wait. But
 * that is what it does itself when a signal arrives: it interrupts the main thread, runs the
 * signal's trap, and resumes the wait. So the adapter calls Ruby's signal handler, with the number
 * of a signal that has no trap. No signal is sent.
 */
#include "runtimes/ruby/waiting_threads.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtimes/ruby/methods.h"
#include "runtimes/session.h"

/* The thread may have been stopped halfway through pushing a frame, so this cannot fault. */
#define PEEK(copy, address)                                                                        \
    (process_vm_readv(getpid(), &(struct iovec){&(copy), sizeof(copy)}, 1,                         \
                      &(struct iovec){(void *)(address), sizeof(copy)}, 1, 0) == sizeof(copy))

static bool is_in_ruby_itself(const void *function)
{
    Dl_info theirs, ruby;
    return dladdr(function, &theirs) && dladdr(rb.thread_current, &ruby) &&
           theirs.dli_fbase == ruby.dli_fbase;
}

/* An extension may take an interrupted system call for a failure. Ruby's own methods try again. */
static bool resumes_its_wait(const void *function)
{
    Dl_info info;
    const char *file = dladdr(function, &info) ? strrchr(info.dli_fname, '/') : NULL;
    return is_in_ruby_itself(function) ||
           (file && (!strcmp(file, "/socket.so") || !strcmp(file, "/monitor.so")));
}

static bool peek_environment(uintptr_t address, struct ruby_environment *environment)
{
    struct ruby_frame frame;
    return PEEK(frame, address) &&
           PEEK(*environment, (uintptr_t)(frame.ep + 1) - sizeof *environment);
}

static bool can_be_woken_unnoticed(const struct ruby_context *context)
{
    struct ruby_environment own, callers;
    if (!peek_environment((uintptr_t)context->cfp, &own))
        return false;
    if ((own.flags & FRAME_KIND_MASK) != FRAME_C_METHOD)
        return true;
    struct ruby_method_entry entry;
    struct ruby_c_definition definition;
    if (!PEEK(entry, own.method_entry) || !PEEK(definition, entry.definition) ||
        !peek_environment((uintptr_t)context->cfp + rb.version.frame_size, &callers))
        return false;
    /* From 3.3, ConditionVariable#wait returns after any interruption. It waits in Mutex#sleep,
     * which is known by being called from C and taking any number of arguments. */
    bool may_be_condition = ruby_is_at_least(3, 3) && definition.arity < 0 &&
                            (callers.flags & FRAME_KIND_MASK) == FRAME_C_METHOD;
    return !may_be_condition && resumes_its_wait(definition.function);
}

static sighandler_t handler_of(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 ? action.sa_handler : SIG_ERR;
}

void ruby_waiting_threads_wake_main(void)
{
    static const int handled[] = {SIGALRM, SIGUSR2, SIGUSR1, SIGHUP, SIGTERM};
    if (gettid() != getpid() || handler_of(SIGSTKFLT) != SIG_DFL ||
        !can_be_woken_unnoticed(ruby_context_of(rb.thread_current())))
        return;
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++) {
        sighandler_t handler = handler_of(handled[i]);
        if (is_in_ruby_itself(handler)) {
            handler(SIGSTKFLT);
            return;
        }
    }
}

static void report_thread(struct ruby_cache *cache, ruby_value thread)
{
    int32_t tid = ruby_small_integer(rb.funcallv(thread, rb.intern("native_thread_id"), 0, NULL));
    const struct ruby_context *context = ruby_context_of(thread);
    if (!tid || !context->vm_stack || !context->cfp)
        return;
    uintptr_t outermost = ruby_outermost_frame(context), innermost = (uintptr_t)context->cfp;
    size_t count = 0;
    uint32_t *functions =
        calloc((outermost - innermost) / rb.version.frame_size + 1, sizeof *functions);
    for (uintptr_t frame = outermost; functions && frame >= innermost;
         frame -= rb.version.frame_size)
        count +=
            ruby_methods_find_frame(cache, (const struct ruby_frame *)frame, &functions[count]);
    session_report_running(tid, functions, count);
    free(functions);
    ruby_cache_clear(cache); /* the next call into Ruby may collect garbage */
}

void ruby_waiting_threads_report(void)
{
    struct ruby_cache cache = {0};
    volatile ruby_value threads = rb.funcallv(rb.path2class("Thread"), rb.intern("list"), 0, NULL);
    for (long i = 0; ruby_type(rb.ary_entry(threads, i)); i++)
        report_thread(&cache, rb.ary_entry(threads, i));
    ruby_cache_release(&cache);
}
