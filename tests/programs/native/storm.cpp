// Handlers that look at, or change, what they interrupted, under a storm of signals. Each scene
// prints its own count of calls, and what went wrong.
// build: -O2 -pthread -fnon-call-exceptions -rdynamic -Wl,-z,now
#include <atomic>
#include <cstring>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "common.h"
#include "filters.h"

static std::atomic<long> leaves, handled, faults;
static volatile bool over;

FN long leaf(long x)
{
    leaves++;
    return x + 1;
}

FN long tail(long x)
{
    return leaf(x);
}

FN long branch(long x)
{
    return x & 1 ? tail(x) - 1 : (leaf(x) + tail(x)) / 2 - 1;
}

FN void compute(int rounds)
{
    for (long i = 0; i < rounds; i++)
        faults += branch(i) != i;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {}, old;
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | flags;
    sigaction(number, &action, NULL);
    sigaction(number, NULL, &old);
    faults += old.sa_sigaction != handler;
}

/* The kernel's timers interrupt at any instruction, even with one processor. */
static timer_t start_timer(int number, long period_ns, bool repeats = true)
{
    struct sigevent event = {};
    struct itimerspec times = {{0, repeats ? period_ns : 0}, {0, period_ns}};
    timer_t timer;
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = number;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &times, NULL);
    return timer;
}

static void use_signal_stack(size_t size)
{
    char *memory =
        (char *)mmap(NULL, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 4096, PROT_NONE);
    stack_t stack = {memory + 4096, 0, size}, seen;
    sigaltstack(NULL, &seen);
    faults += seen.ss_flags != SS_DISABLE;
    sigaltstack(&stack, NULL);
    sigaltstack(NULL, &seen);
    faults += seen.ss_sp != stack.ss_sp;
}

FN void on_plain(int, siginfo_t *, void *)
{
    handled++;
    compute(2);
}

static timer_t one_shot;

FN void on_one_shot(int number, siginfo_t *, void *)
{
    struct itimerspec again = {{0, 0}, {0, 150000}};
    compute(1);
    handle(number, on_one_shot, SA_RESETHAND);
    timer_settime(one_shot, 0, &again, NULL);
}

/* Equal periods make the kernel stack several signals at once. */
static void start_storm(void (*handler)(int, siginfo_t *, void *), long period_ns)
{
    use_signal_stack(1 << 20);
    handle(SIGUSR1, handler, 0);
    handle(SIGUSR2, handler, SA_ONSTACK);
    handle(SIGRTMIN + 1, handler, 0);
    handle(SIGALRM, on_plain, SA_NODEFER);
    handle(SIGVTALRM, on_one_shot, SA_RESETHAND);
    start_timer(SIGUSR1, period_ns);
    start_timer(SIGUSR2, period_ns);
    start_timer(SIGRTMIN + 1, period_ns + 3000);
    start_timer(SIGALRM, 3 * period_ns + 1000);
    one_shot = start_timer(SIGVTALRM, 50000000, false);
    struct itimerspec soon = {{0, 0}, {0, 100000}};
    timer_settime(one_shot, 0, &soon, NULL);
}

static long wanted_signals(void)
{
    return getenv("SIGNALS") ? atol(getenv("SIGNALS")) : 2000;
}

static void finish(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    printf("%ld leaves, %ld faults\n", leaves.load(), faults.load());
}

FN void mixed(void)
{
    start_storm(on_plain, 100000);
    while (handled < wanted_signals())
        compute(100);
    finish();
}

/* The filter allows all that putting a signal off takes. */
FN void filtered(void)
{
    char number[8], *numbers[] = {number, NULL};
    snprintf(number, sizeof number, "%d", SYS_getrusage);
    forbid(numbers);
    mixed();
}

static void *outermost;

FN void on_backtrace(int, siginfo_t *, void *)
{
    /* The unwinder takes a lock, so it cannot interrupt itself. */
    static std::atomic<bool> unwinding;
    void *frames[200];
    if (unwinding.exchange(true))
        return;
    handled++;
    faults += frames[backtrace(frames, 200) - 1] != outermost;
    unwinding = false;
}

/* A call at a function's start has to move, and a counter in `carries` has to keep the flags. */
extern "C" long calls_at_once(long), calls_pointer_at_once(long, long (*)(long)), carries(char *);
asm(R"(
    .globl calls_at_once, calls_pointer_at_once, carries
    .type calls_at_once, @function
    .type calls_pointer_at_once, @function
    .type carries, @function
    .p2align 4
calls_at_once:
    .cfi_startproc
    call carries_none
    ret
    .cfi_endproc
    .p2align 4
calls_pointer_at_once:
    .cfi_startproc
    call *%rsi
    ret
    .cfi_endproc
    .p2align 4
carries_none:
    .cfi_startproc
    lea 1(%rdi), %rax
    ret
    .cfi_endproc
    .p2align 4
carries:
    .cfi_startproc
    mov $3, %ecx
    mov $0x7f, %edx
    mov $40, %eax
    add $1, %dl
    rep stosb
    mov $8, %ecx
1:  jno 2f
    jns 2f
    lea 1(%rax), %eax
2:  loop 1b
    ret
    .cfi_endproc
)");

static void call_oddly(int rounds)
{
    static char bytes[16];
    static volatile size_t size = 5;
    for (long i = 0; i < rounds; i++) {
        memmove(bytes, bytes + 1, size);
        faults += calls_at_once(i) != calls_pointer_at_once(i, leaf) || carries(bytes) != 48;
    }
}

FN void backtraces(void)
{
    void *frames[200];
    outermost = frames[backtrace(frames, 200) - 1];
    start_storm(on_backtrace, 400000);
    while (handled < wanted_signals() / 2) {
        compute(20);
        call_oddly(100);
    }
    finish();
}

/* With the trap flag set, each instruction raises a signal. */
FN void steps(void)
{
    handle(SIGTRAP, on_plain, 0);
    compute(2000);
    asm volatile("pushf; orl $0x100, (%rsp); popf");
    compute(3);
    call_oddly(2);
    asm volatile("pushf; andl $~0x100, (%rsp); popf");
    faults += handled < 100;
    finish();
}

/* The load is the first instruction, and so is moved into the stub. */
FN long load(const long *address)
{
    return *address;
}

FN void on_throw(int, siginfo_t *, void *)
{
    throw 7;
}

FN void exceptions(void)
{
    handle(SIGSEGV, on_throw, SA_NODEFER);
    start_storm(on_plain, 100000);
    while (handled < wanted_signals()) {
        try {
            faults += 1 + load(NULL);
        } catch (int) {
            compute(10);
        }
    }
    finish();
}

extern "C" long load_or_default(const long *address);
__asm__(".text; .globl load_or_default; .type load_or_default, @function\n"
        "load_or_default: .cfi_startproc\n"
        "mov (%rdi), %rax; inc %rax; inc %rax; ret\n"
        ".cfi_endproc; .size load_or_default, . - load_or_default");

FN void on_skip(int, siginfo_t *, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    faults += registers[REG_RIP] != (greg_t)load_or_default;
    registers[REG_RIP] += 3;
    registers[REG_RAX] = 40;
}

FN void skips(void)
{
    handle(SIGSEGV, on_skip, 0);
    start_storm(on_plain, 100000);
    while (handled < wanted_signals()) {
        faults += load_or_default(NULL) != 42;
        compute(10);
    }
    finish();
}

static ucontext_t fibers[2];
static int current;

FN void on_swap(int, siginfo_t *, void *)
{
    handled++;
    current = !current;
    swapcontext(&fibers[!current], &fibers[current]);
}

FN void second_fiber(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    while (!over)
        compute(100);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setcontext(&fibers[0]);
}

/* A scheduler that preempts its fibers from a handler. */
FN void swaps(void)
{
    static char stack[1 << 18];
    getcontext(&fibers[1]);
    fibers[1].uc_stack = {stack, 0, sizeof stack};
    /* swapcontext sets the mask before it leaves the old stack. */
    sigaddset(&fibers[1].uc_sigmask, SIGPROF);
    makecontext(&fibers[1], second_fiber, 0);
    handle(SIGPROF, on_swap, 0);
    handle(SIGUSR1, on_plain, 0);
    start_timer(SIGUSR1, 110000);
    timer_t timer = start_timer(SIGPROF, 170000);
    while (handled < wanted_signals())
        compute(100);
    timer_delete(timer);
    over = true;
    raise(SIGPROF);
    finish();
}

static std::atomic<int> next_value;

FN void on_queued(int, siginfo_t *info, void *)
{
    faults += info->si_value.sival_int != next_value++ || info->si_errno;
    compute(1);
}

static void *send_in_bursts(void *receiver)
{
    for (int value = 0; value < wanted_signals(); value++) {
        pthread_sigqueue((pthread_t)receiver, SIGRTMIN, {value});
        while (value % 8 == 7 && next_value <= value)
            usleep(50);
    }
    return NULL;
}

/* Each queued signal arrives once, and in order. */
FN void queued(void)
{
    pthread_t sender;
    handle(SIGRTMIN, on_queued, 0);
    pthread_create(&sender, NULL, send_in_bursts, (void *)pthread_self());
    while (next_value < wanted_signals())
        compute(100);
    pthread_join(sender, NULL);
    finish();
}

static size_t stack_size;
static char *stack_start;

FN void on_fill(int, siginfo_t *, void *)
{
    char *here = (char *)__builtin_frame_address(0);
    size_t room = here - stack_start;
    volatile char *filler = (char *)alloca(room < stack_size ? room - 768 : 1);
    filler[0] = 1;
    for (int i = 0; i < 200; i++) {
        count_to(300000);
        compute(10);
    }
}

/* A handler leaves less than a kilobyte of its signal stack free, for a long time. */
static void fill_signal_stack(size_t size)
{
    stack_t stack;
    use_signal_stack(stack_size = size);
    sigaltstack(NULL, &stack);
    stack_start = (char *)stack.ss_sp;
    handle(SIGUSR1, on_fill, SA_ONSTACK);
    raise(SIGUSR1);
    spin_ms(20);
    finish();
}

FN void small_signal_stack(void)
{
    fill_signal_stack(6144);
}

FN void busy_signal_stack(void)
{
    fill_signal_stack(1 << 16);
}

SCENES(SCENE(mixed), SCENE(filtered), SCENE(backtraces), SCENE(exceptions), SCENE(skips),
       SCENE(swaps), SCENE(queued), SCENE(steps), SCENE(small_signal_stack),
       SCENE(busy_signal_stack))
