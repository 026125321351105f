/* Shortening the names of functions and the paths of modules. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "views/labels.h"
#include "views/names.h"
#include "views/terminal.h"

/* Each is a name and all its shorter forms, parted by " | ". */
static const char *const examples[] = {
    "void ns::Tree<std::string, int>::add<int>(std::string const&) const [clone .isra.0] | "
    "ns::Tree<...>::add<...>(string const&) const [clone .isra.0] | ns::Tree<...>::add<...>(...) | "
    "ns::Tree::add | ...Tree::add | ...add",
    "(anonymous namespace)::parse[abi:cxx11](char const*) | (anonymous namespace)::parse(char "
    "const*)"
    " | (anonymous namespace)::parse(...) | (anonymous namespace)::parse | ...parse",
    "bool geometry::operator< <Key, long>(Key const&) | geometry::operator< <...>(Key const&) | "
    "geometry::operator< <...>(...) | geometry::operator<",
    "shop::Cart::total() const::{lambda(std::vector<int>&)#1}::operator()(long long) const | "
    "shop::Cart::total() const::{lambda(vector&)#1}::operator()(long long) const | "
    "shop::Cart::total()::{lambda(vector&)#1}::operator()(...) | "
    "shop::Cart::total::{lambda(vector&)#1}::operator() | "
    "...Cart::total::{lambda(vector&)#1}::operator()"
    " | ...total::{lambda(vector&)#1}::operator()",
    "operator new[](unsigned long) | operator new[](...) | operator new[]",
    "non-virtual thunk to shapes::Square::area() | non-virtual thunk to shapes::Square::area | "
    "...Square::area | ...area",
    "<alloc::vec::Vec<T> as core::ops::Drop>::drop | <Vec as Drop>::drop | ...drop",
    "RDoc::Markup::AttributeManager#convert_attrs | ...Markup::AttributeManager#convert_attrs | "
    "...AttributeManager#convert_attrs | ...convert_attrs",
    "Shopping::Cart#<< | ...Cart#<<",
    "Shopping::Cart#[]= | ...Cart#[]=",
    "#<Shop>.own_method | ...own_method",
    "java.util.HashMap.<init>(int, float) | java.util.HashMap.<init>(...) | "
    "java.util.HashMap.<init> | "
    "...util.HashMap.<init> | ...HashMap.<init>",
    "Shopping.sell.<locals>.<lambda> | ...sell.<locals>.<lambda>",
    "Shopping.sell (shop.py:12) | ...sell (shop.py:12)",
    "net/http.(*Server).Serve | ...Serve",
    "scan_tokens.constprop.0",
    "libcrypto.so.3+0x1f40",
    "garbage collection",
    "<other code>",
};

static void names_lose_their_least_telling_parts_first(void **state G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_auto(GStrv) expected = g_strsplit(examples[i], " | ", 2);
        g_auto(GStrv) forms = names_forms(expected[0]);
        g_autofree char *joined = g_strjoinv(" | ", forms);
        assert_string_equal(joined, examples[i]);
    }
}

static void check_every_width(const char *name)
{
    for (int width = 8; width <= terminal_width_of(name); width++) {
        g_autofree char *shown = names_shorten(name, width);
        assert_in_range(terminal_width_of(shown), 1, width);
        assert_true(names_match(shown, name));
    }
}

static void a_shortened_name_fits_and_finds_its_function(void **state G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_auto(GStrv) forms = g_strsplit(examples[i], " | ", 2);
        check_every_width(forms[0]);
    }
    assert_false(names_match("...add", "ns::Tree::padd(int)"));
    assert_true(names_match_end("Tree::add", "ns::Tree<int>::add(int)"));
    assert_false(names_match_end("collection", "garbage collection"));
}

static void any_text_can_be_shortened(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = {"<",        ">",    "(",    ")",     "[",  "]",
                                         "{",        "}",    "::",   ".",     "#",  " ",
                                         "operator", "name", "函数", "[abi:", "->", " (x)"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 0, 12); count > 0; count--)
            g_string_append(name, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        check_every_width(name->str);
    }
}

/* The last byte would begin a character of four. */
static void stray_bytes_are_escaped_before_they_are_measured(void **state G_GNUC_UNUSED)
{
    g_autofree char *name = names_shorten("a::b\xf0", 20), *text = terminal_fit("b\xf0", 20);
    assert_string_equal(name, "a::b\\xf0");
    assert_string_equal(text, "b\\xf0");
}

static void a_module_has_as_much_of_its_path_as_tells_it_apart(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"/lib/libc.so.6", "libc.so.6"},
        {"/lib/libc.so.6", "libc.so.6"},
        {"/x/db/models/base.py", "db/models/base.py"},
        {"/x/gis/models/base.py", "gis/models/base.py"},
        {"/x/views/base.py", "views/base.py"},
        {"/base.py", "/base.py"},
        {"/x/shop/__init__.py", "shop/__init__.py"},
        {"java.util", "java.util"},
        {"", ""},
    };
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_ptr_array_add(paths, (char *)cases[i][0]);
    g_autoptr(GHashTable) labels = labels_of_paths(paths);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(g_hash_table_lookup(labels, cases[i][0]), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_least_telling_parts_first),
        cmocka_unit_test(a_shortened_name_fits_and_finds_its_function),
        cmocka_unit_test(any_text_can_be_shortened),
        cmocka_unit_test(stray_bytes_are_escaped_before_they_are_measured),
        cmocka_unit_test(a_module_has_as_much_of_its_path_as_tells_it_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
