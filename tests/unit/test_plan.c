#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <string.h>

#include "patch/plan.h"

static struct binary *open_c_library(void)
{
    Dl_info info;
    void *library = dlopen("libc.so.6", RTLD_NOW);
    assert_true(dladdr(dlsym(library, "getpid"), &info));
    return binary_open(info.dli_fname, info.dli_fname, NULL);
}

/* The functions that are patched although none is chosen, as a list of names. */
static char *always_patched(struct binary *binary, struct plan_options options)
{
    g_autoptr(plan_t) plan = plan_get(binary, &options, NULL);
    g_autofree uint8_t *uses = g_malloc0(plan_function_count(plan));
    g_autofree uint32_t *ids = g_new0(uint32_t, plan_function_count(plan));
    g_autofree uint8_t *stubs = g_malloc(plan_stub_size(plan));
    struct plan_placement placement = {.stub_address = 1 << 30, .uses = uses, .function_ids = ids};
    g_autoptr(GArray) patches = plan_link(plan, &placement, stubs);
    GString *names = g_string_new(" ");
    ssize_t last = -1;
    uint64_t end = 0;
    for (size_t i = 0; i < patches->len; i++) {
        const struct plan_patch *patch = &g_array_index(patches, struct plan_patch, i);
        assert_true(patch->address >= end);
        end = patch->address + patch->size;
        ssize_t function = plan_function_at(plan, patch->address);
        if (function >= 0 && function != last) {
            g_autofree char *name = plan_function_name(plan, function);
            g_string_append_printf(names, "%s ", name);
            last = function;
        }
    }
    return g_string_free(names, FALSE);
}

static void finds_system_calls_and_stack_jumps_by_their_code(void **state)
{
    (void)state;
    g_autoptr(binary_t) binary = open_c_library();
    g_autofree char *names = always_patched(binary, (struct plan_options){.essentials_only = true});
    const char *wanted[] = {" vfork ", " execve ", " syscall ", " swapcontext ", " setcontext "};
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        assert_non_null(strstr(names, wanted[i]));
    assert_null(strstr(names, " getpid "));
    assert_null(strstr(names, " mprotect "));
}

static void skimming_finds_as_much_as_decoding_all(void **state)
{
    (void)state;
    g_autoptr(binary_t) binary = open_c_library();
    g_autofree char *all = always_patched(binary, (struct plan_options){.essentials_only = true});
    g_autofree char *skimmed = always_patched(
        binary, (struct plan_options){.essentials_only = true, .never_chosen = true});
    assert_string_equal(all, skimmed);
}

__asm__(".text\n"
        ".type count_down, @function\n"
        "count_down: .rept 16; add $1, %rax; .endr\n"
        "dec %rdi; jnz count_down; ret\n"
        ".size count_down, . - count_down\n");
extern const char count_down[];

static void a_loop_at_an_entry_moves_as_a_whole(void **state)
{
    (void)state;
    Dl_info info;
    assert_true(dladdr(count_down, &info));
    g_autoptr(binary_t) binary = binary_open("/proc/self/exe", "test_plan", NULL);
    g_autoptr(plan_t) plan = plan_get(binary, &(struct plan_options){0}, NULL);
    uint64_t start = count_down - (const char *)info.dli_fbase, offset;
    for (uint64_t at = start + 4; at < start + 64; at += 4)
        assert_true(plan_moved_to(plan, at, &offset));
}

int main(void)
{
    g_setenv("XDG_CACHE_HOME", "/dev/null", TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_system_calls_and_stack_jumps_by_their_code),
        cmocka_unit_test(skimming_finds_as_much_as_decoding_all),
        cmocka_unit_test(a_loop_at_an_entry_moves_as_a_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
