/* Rewrites small hand-made classes, and reads the result back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Adapters are not libraries of the tool, so the sources are included. */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "runtimes/java/classfile/bytes.c"
#include "runtimes/java/classfile/class_file.c"
#include "runtimes/java/classfile/instruction.c"
#include "runtimes/java/classfile/layout.c"
#include "runtimes/java/classfile/leaf.c"
#include "runtimes/java/classfile/method_label.c"
#include "runtimes/java/classfile/probe_call.c"
#include "runtimes/java/classfile/rewriter.c"
#include "runtimes/java/classfile/stack_map.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define BYTES(...) ((struct span){(const uint8_t[]){__VA_ARGS__}, sizeof(uint8_t[]){__VA_ARGS__}})

enum {
    ID = 0xabcdef,
    CALLEE_ID = 0x80,
    ILOAD_0 = 0x1a,
    ALOAD_0 = 0x2a,
    GOTO = 0xa7,
};

/* The constants that every sample class begins with. */
enum {
    OBJECT_CLASS = 2,
    OBJECT_CONSTRUCTOR = 6,
};

/* The one method of a class shop/Cart. */
struct sample {
    const char *name, *descriptor;
    struct span code, handlers;
    const char *attribute_name;
    struct span attribute;
    bool is_unmeasured, counts_callee, delegates, may_be_leaf;
};

/* What is rewritten, and what comes of it. */
static struct outcome {
    struct writer input;
    struct class_file original, copy;
    struct rewriter rewriter;
    struct method_code code;
} outcome;

static int release(void **state)
{
    (void)state;
    free(outcome.input.data);
    class_file_release(&outcome.original);
    class_file_release(&outcome.copy);
    rewriter_release(&outcome.rewriter);
    outcome = (struct outcome){0};
    return 0;
}

static void write_code_attribute(struct writer *out, struct sample sample, uint16_t name,
                                 uint16_t inner_name)
{
    size_t body = begin_attribute(out, name);
    write_u2(out, 2); /* stack */
    write_u2(out, 1); /* locals */
    write_u4(out, sample.code.size);
    write_span(out, sample.code);
    write_u2(out, sample.handlers.size / sizeof(struct handler));
    write_span(out, sample.handlers);
    write_u2(out, 1);
    size_t inner = begin_attribute(out, inner_name);
    write_span(out, sample.attribute);
    end_attribute(out, inner);
    end_attribute(out, body);
}

static void write_class(struct writer *out, struct sample sample)
{
    write_u4(out, CLASS_MAGIC);
    write_u4(out, 61); /* Java 17 */
    write_u2(out, 0);
    struct pool pool = {out, 1};
    add_class(&pool, "java/lang/Object");
    uint16_t constructor = add_text(&pool, "<init>"), no_arguments = add_text(&pool, "()V");
    add_pair(&pool, CONSTANT_METHOD, OBJECT_CLASS,
             add_pair(&pool, CONSTANT_NAME_AND_TYPE, constructor, no_arguments));
    uint16_t class = add_class(&pool, "shop/Cart");
    uint16_t name = add_text(&pool, sample.name ?: "total");
    uint16_t descriptor = add_text(&pool, sample.descriptor ?: "(I)V");
    uint16_t code = add_text(&pool, "Code");
    uint16_t inner = add_text(&pool, sample.attribute_name ?: "Unknown");
    write_over(out, 8, 2, pool.next_index);

    /* The class has no interface and no field, and its method has one attribute. */
    const uint16_t words[] = {0, class, OBJECT_CLASS, 0, 0, 1, 0, name, descriptor, 1};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        write_u2(out, words[i]);
    write_code_attribute(out, sample, code, inner);
    write_u2(out, 0);
}

/* Returns the refusal, or NULL with the new code in the outcome. */
static const char *rewrite(struct sample sample)
{
    release(NULL);
    write_class(&outcome.input, sample);
    assert_true(class_file_parse(&outcome.original, written(&outcome.input)));
    rewriter_begin(&outcome.rewriter, &outcome.original);
    static const struct callee callees[32] = {[OBJECT_CONSTRUCTOR] = {.id = CALLEE_ID}};
    struct probe_plan plan = {
        sample.is_unmeasured ? 0 : ID, sample.counts_callee ? callees : NULL, sample.delegates,
        sample.may_be_leaf && leaf_is(&outcome.original, outcome.original.methods)};
    const char *refusal = rewriter_draft(&outcome.rewriter, outcome.original.methods, plan);
    if (refusal) {
        assert_int_equal(rewriter_finish(&outcome.rewriter).size, 0);
        return refusal;
    }
    rewriter_accept(&outcome.rewriter, outcome.original.methods);
    assert_true(class_file_parse(&outcome.copy, rewriter_finish(&outcome.rewriter)));
    outcome.code = outcome.copy.methods[0].code;
    return NULL;
}

static struct instruction instruction_at(uint32_t offset)
{
    struct instruction instruction = {0};
    while (instruction_next(outcome.code.instructions, &instruction) && instruction.offset < offset)
        ;
    assert_int_equal(instruction.offset, offset);
    return instruction;
}

static void assert_probe(uint32_t offset, const char *name, uint32_t id)
{
    const uint8_t *bytes = instruction_at(offset).bytes.data;
    assert_int_equal(probe_call_id(bytes[1] << 8 | bytes[2], bytes[4]), id);
    struct instruction call = instruction_at(offset + 5);
    struct method_reference callee =
        class_file_method_reference(&outcome.copy, instruction_constant(&call));
    assert_true(span_is(callee.class_name, PROBE_CLASS) && span_is(callee.name, name));
}

static uint32_t target_of(uint32_t offset, uint32_t branch)
{
    struct instruction instruction = instruction_at(offset);
    return instruction_branch_target(&instruction, branch);
}

static void assert_bytes(struct span actual, struct span expected)
{
    assert_int_equal(actual.size, expected.size);
    assert_memory_equal(actual.data, expected.data, expected.size);
}

static struct span attribute(const char *name)
{
    return find_attribute(&outcome.copy, &(struct reader){.rest = outcome.code.attributes}, name);
}

static void probes_surround_the_code(void **state)
{
    (void)state;
    assert_null(rewrite((struct sample){.code = BYTES(OP_NOP, OP_RETURN)}));
    assert_probe(0, "enter", ID);
    assert_probe(9, "leave", ID);
    assert_int_equal(instruction_at(17).opcode, OP_RETURN);
    assert_probe(18, "leave", ID);
    assert_int_equal(instruction_at(26).opcode, OP_ATHROW);
    assert_bytes(outcome.code.handlers, BYTES(0, 8, 0, 18, 0, 18, 0, 0));
    assert_true(probe_call_is_in(&outcome.copy, outcome.code.instructions));
    assert_false(probe_call_is_in(&outcome.original, outcome.original.methods->code.instructions));
}

static void a_loop_to_the_start_is_no_call_and_a_jump_to_a_return_leaves(void **state)
{
    (void)state;
    assert_null(rewrite(
        (struct sample){.code = BYTES(ILOAD_0, OP_IFEQ, 0, 6, GOTO, 0xff, 0xfc, OP_RETURN)}));
    assert_probe(target_of(9, 0), "leave", ID);
    assert_int_equal(target_of(12, 0), PROBE_CALL_SIZE);
}

static void switches_keep_their_padding_and_targets(void **state)
{
    (void)state;
    assert_null(
        rewrite((struct sample){.code = BYTES(ILOAD_0, OP_TABLESWITCH, 0, 0, 0, 0, 0, 20, 0, 0, 0,
                                              7, 0, 0, 0, 7, 0, 0, 0, 19, OP_RETURN, OP_RETURN)}));
    assert_int_equal(target_of(9, 1), 28);
    assert_int_equal(target_of(9, 0), 37);

    assert_null(
        rewrite((struct sample){.code = BYTES(ILOAD_0, OP_LOOKUPSWITCH, 0, 0, 0, 0, 0, 19, 0, 0, 0,
                                              1, 0, 0, 0, 7, 0, 0, 0, 20, OP_RETURN, OP_RETURN)}));
    assert_int_equal(target_of(9, 0), 28);
    assert_int_equal(target_of(9, 1), 37);
}

static void handlers_have_a_probe_unless_they_may_release_a_monitor(void **state)
{
    (void)state;
    struct sample sample = {.code = BYTES(OP_NOP, OP_RETURN, OP_ATHROW),
                            .handlers = BYTES(0, 0, 0, 1, 0, 2, 0, OBJECT_CLASS)};
    assert_null(rewrite(sample));
    assert_probe(18, "caught", ID);
    assert_bytes(outcome.code.handlers,
                 BYTES(0, 8, 0, 9, 0, 18, 0, OBJECT_CLASS, 0, 8, 0, 27, 0, 27, 0, 0));

    sample.code = BYTES(OP_NOP, OP_RETURN, OP_NOP, OP_ATHROW);
    sample.handlers = BYTES(0, 0, 0, 1, 0, 2, 0, 0, 0, 2, 0, 3, 0, 2, 0, 0);
    assert_null(rewrite(sample));
    assert_probe(19, "caught", ID);

    sample.code = BYTES(OP_MONITORENTER, OP_RETURN, OP_NOP, OP_ATHROW);
    assert_null(rewrite(sample));
    assert_int_equal(instruction_at(19).opcode, OP_ATHROW);
}

static void an_intrinsic_has_its_probes_in_the_caller(void **state)
{
    (void)state;
    struct sample sample = {.code =
                                BYTES(OP_INVOKESPECIAL, 0, OBJECT_CONSTRUCTOR, GOTO, 0xff, 0xfd),
                            .counts_callee = true};
    assert_null(rewrite(sample));
    assert_probe(8, "enter", CALLEE_ID);
    assert_probe(19, "leave", CALLEE_ID);
    assert_int_equal(target_of(27, 0), 8);

    sample.is_unmeasured = true;
    assert_null(rewrite(sample));
    assert_probe(0, "count", CALLEE_ID);
    assert_int_equal(target_of(11, 0), 0);
    assert_int_equal(outcome.code.handlers.size, 0);
}

static void a_leaf_has_one_probe(void **state)
{
    (void)state;
    struct sample sample = {.code = BYTES(ILOAD_0, OP_IFEQ, 0, 4, OP_RETURN, OP_RETURN),
                            .may_be_leaf = true};
    assert_null(rewrite(sample));
    assert_probe(0, "count", ID);
    assert_int_equal(outcome.code.instructions.size, PROBE_CALL_SIZE + sample.code.size);
    assert_int_equal(outcome.code.handlers.size, 0);

    const struct span others[] = {
        BYTES(OP_NOP, GOTO, 0xff, 0xff),
        BYTES(OP_INVOKESPECIAL, 0, OBJECT_CONSTRUCTOR, OP_RETURN),
        BYTES(OP_NEW, 0, OBJECT_CLASS, OP_ARETURN),
        BYTES(OP_LDC, OBJECT_CLASS, OP_ARETURN),
        BYTES(OP_GETSTATIC, 0, OBJECT_CONSTRUCTOR, OP_ARETURN),
        BYTES(ALOAD_0, OP_MONITORENTER, OP_RETURN),
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        sample.code = others[i];
        assert_null(rewrite(sample));
        assert_probe(0, "enter", ID);
    }
}

static void the_delegation_comes_before_the_entry(void **state)
{
    (void)state;
    assert_null(rewrite((struct sample){.code = BYTES(OP_ARETURN), .delegates = true}));
    assert_int_equal(target_of(5, 0), DELEGATION_BRANCH_TARGET);
    assert_probe(DELEGATION_SIZE, "enter", ID);
    assert_int_equal(probe_call_first_id(outcome.code.instructions), ID);
}

static void a_constructor_is_guarded_only_after_its_super_call(void **state)
{
    (void)state;
    assert_null(rewrite((struct sample){.name = "<init>",
                                        .code = BYTES(OP_NEW, 0, OBJECT_CLASS, OP_INVOKESPECIAL, 0,
                                                      OBJECT_CONSTRUCTOR, ALOAD_0, OP_INVOKESPECIAL,
                                                      0, OBJECT_CONSTRUCTOR, OP_RETURN)}));
    assert_bytes(outcome.code.handlers, BYTES(0, 18, 0, 27, 0, 27, 0, 0));
}

static void lines_move_and_the_first_covers_the_entry(void **state)
{
    (void)state;
    assert_null(rewrite((struct sample){.code = BYTES(OP_NOP, OP_RETURN),
                                        .attribute_name = "LineNumberTable",
                                        .attribute = BYTES(0, 2, 0, 0, 0, 40, 0, 1, 0, 41)}));
    assert_bytes(attribute("LineNumberTable"), BYTES(0, 2, 0, 0, 0, 40, 0, 9, 0, 41));
    assert_int_equal(outcome.copy.methods->line, 40);
}

static void frames_move_with_their_uninitialized_objects(void **state)
{
    (void)state;
    assert_null(rewrite(
        (struct sample){.code = BYTES(OP_NEW, 0, OBJECT_CLASS, GOTO, 0, 3, OP_POP, OP_RETURN),
                        .attribute_name = "StackMapTable",
                        .attribute = BYTES(0, 1, FRAME_ONE_ITEM + 6, ITEM_UNINITIALIZED, 0, 0)}));
    assert_bytes(attribute("StackMapTable"),
                 BYTES(0, 2, FRAME_ONE_ITEM_EXTENDED, 0, 14, ITEM_UNINITIALIZED, 0, 8, FRAME_FULL,
                       0, 9, 0, 0, 0, 1, ITEM_OBJECT, 0, outcome.rewriter.constants.throwable));
}

/* The code is `size` bytes long, and may begin with a jump to its last byte, a return. */
static const char *rewrite_long_code(uint16_t size, bool jumps)
{
    static uint8_t code[UINT16_MAX];
    memset(code, OP_NOP, sizeof code);
    if (jumps)
        memcpy(code, (uint8_t[]){GOTO, (size - 1) >> 8, size - 1, OP_RETURN}, 4);
    code[size - 1] = OP_RETURN;
    return rewrite((struct sample){.code = {code, size}});
}

static void limits_are_refused_at_their_edges(void **state)
{
    (void)state;
    const unsigned growth = 3 * PROBE_CALL_SIZE + 1;
    assert_null(rewrite_long_code(LONGEST_COMPILED_METHOD - growth, false));
    assert_non_null(strstr(rewrite_long_code(LONGEST_COMPILED_METHOD - growth + 1, false), "JIT"));
    assert_null(rewrite_long_code(UINT16_MAX - growth, false));
    assert_non_null(strstr(rewrite_long_code(UINT16_MAX - growth + 1, false), "size"));
    assert_null(rewrite_long_code(INT16_MAX + 1 - PROBE_CALL_SIZE, true));
    assert_non_null(strstr(rewrite_long_code(INT16_MAX + 2 - PROBE_CALL_SIZE, true), "16-bit"));
}

static void malformed_code_is_refused(void **state)
{
    (void)state;
    const struct sample samples[] = {
        {.code = BYTES(0xff)},
        {.code = BYTES(OP_SIPUSH, 0)},
        {.code = BYTES(GOTO, 0, 1, OP_RETURN)},
        {.code = BYTES(GOTO, 0, 9, OP_RETURN)},
        {.code = BYTES(OP_RETURN), .handlers = BYTES(0, 0, 0, 1, 0, 7, 0, 0)},
        {.code = BYTES(OP_RETURN), .attribute_name = "StackMapTable", .attribute = BYTES(0, 1, 5)},
    };
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++)
        assert_ptr_equal(rewrite(samples[i]), MALFORMED);
}

static void every_truncated_class_is_rejected(void **state)
{
    (void)state;
    write_class(&outcome.input, (struct sample){.code = BYTES(OP_RETURN)});
    for (size_t size = 0; size < outcome.input.size; size++) {
        struct class_file file;
        assert_false(class_file_parse(&file, (struct span){outcome.input.data, size}));
        class_file_release(&file);
    }
}

static void labels_show_as_much_as_tells_overloads_apart(void **state)
{
    (void)state;
    struct class_method methods[] = {
        {.name = span_of("add"), .descriptor = span_of("(Ljava/util/Date;)V")},
        {.name = span_of("add"), .descriptor = span_of("(Ljava/sql/Date;)V")},
        {.name = span_of("add"), .descriptor = span_of("(Ljava/lang/String;[[I)V")},
        {.name = span_of("size"), .descriptor = span_of("(J)I")},
    };
    const char *names[] = {"shop.Cart.add(java.util.Date)", "shop.Cart.add(java.sql.Date)",
                           "shop.Cart.add(String, int[][])", "shop.Cart.size"};
    struct class_file file = {.name = span_of("shop/Cart"), .methods = methods, .method_count = 4};
    for (unsigned i = 0; i < file.method_count; i++) {
        struct method_label label;
        assert_true(method_label_make(&label, &outcome.input, &file, &methods[i]));
        assert_string_equal(label.name, names[i]);
        assert_string_equal(label.package, "shop");
    }
}

#define TEST(name) cmocka_unit_test_teardown(name, release)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(probes_surround_the_code),
        TEST(a_loop_to_the_start_is_no_call_and_a_jump_to_a_return_leaves),
        TEST(switches_keep_their_padding_and_targets),
        TEST(handlers_have_a_probe_unless_they_may_release_a_monitor),
        TEST(an_intrinsic_has_its_probes_in_the_caller),
        TEST(a_leaf_has_one_probe),
        TEST(the_delegation_comes_before_the_entry),
        TEST(a_constructor_is_guarded_only_after_its_super_call),
        TEST(lines_move_and_the_first_covers_the_entry),
        TEST(frames_move_with_their_uninitialized_objects),
        TEST(limits_are_refused_at_their_edges),
        TEST(malformed_code_is_refused),
        TEST(every_truncated_class_is_rejected),
        TEST(labels_show_as_much_as_tells_overloads_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
