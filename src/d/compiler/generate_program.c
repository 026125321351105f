/* Assembles the bytecode: clauses, constants, and the layout of the observer memory that it will
 * run in. */
#include "d/compiler/generator.h"

#include "d/compiler/native.h"
#include "segment/pages.h"

enum {
    INSTRUCTION_LIMIT = 1 << 20,
    CONSTANTS_LIMIT = 16 << 20,
    WORKSPACE_LIMIT = 128,
    WORKSPACE_MINIMUM = 8,
    BYTES_PER_BUCKET = 512,
    CACHE_LINE = 64,
};

/* Address space for all workspaces. Only the pages that are used cost memory. */
#define WORKSPACES_SIZE (UINT64_C(1) << 30)

static bool reads_registers(struct script_instruction instruction)
{
    return instruction.opcode == OP_ARGUMENT ||
           (instruction.opcode == OP_BUILTIN && instruction.k == BUILTIN_UCALLER) ||
           (instruction.opcode == OP_CALL &&
            (instruction.k == CALL_UREGS || instruction.k == CALL_STACK));
}

guint d_emit(struct generator *generator, enum script_opcode opcode, unsigned a, unsigned b,
             unsigned c, int32_t k)
{
    if (MAX(a, MAX(b, opcode == OP_STEP ? 0 : c)) >= SCRIPT_REGISTERS)
        d_fail(generator->compiler, generator->location, "D_NOREG",
               "expression is too complex: it needs more than %d registers", SCRIPT_REGISTERS);
    if (generator->code->len >= INSTRUCTION_LIMIT)
        d_fail(generator->compiler, generator->location, "D_PROG_SIZE", "program is too large");
    if (generator->compiler->error)
        return 0;
    struct script_instruction instruction = {opcode, a, b, c, k};
    generator->compiler->program->reads_registers |= reads_registers(instruction);
    g_array_append_val(generator->code, instruction);
    g_array_append_val(generator->positions, generator->position);
    generator->position.offset += 4;
    return generator->code->len - 1;
}

void d_land_jump(struct generator *generator, guint index)
{
    if (!generator->compiler->error)
        g_array_index(generator->code, struct script_instruction, index).k =
            generator->code->len - index - 1;
}

void d_begin_action(struct generator *generator)
{
    generator->position = (struct script_position){generator->position.action + 1, 0};
}

static uint32_t append(GByteArray *bytecode, const void *bytes, size_t size)
{
    static const uint8_t padding[8];
    uint32_t offset = bytecode->len;
    g_byte_array_append(bytecode, bytes, size);
    g_byte_array_append(bytecode, padding, -size % sizeof padding);
    return offset;
}

uint32_t d_add_constant(struct generator *generator, const void *bytes, size_t size)
{
    if (generator->bytecode->len + size > CONSTANTS_LIMIT)
        d_fail(generator->compiler, generator->location, "D_PROG_SIZE", "program is too large");
    return generator->compiler->error ? 0 : append(generator->bytecode, bytes, size);
}

int32_t d_size_of(struct generator *generator, const struct d_type *type)
{
    if (type->size > SCRIPT_OBJECT_LIMIT)
        d_fail(generator->compiler, generator->location, "D_DECL_ARRBIG",
               "a value of type %s is larger than 1 MiB", d_name_of(generator->compiler, type));
    return type->size;
}

uint32_t d_add_schema(struct generator *generator, struct script_schema *schema,
                      const struct d_type *const *keys)
{
    schema->integer_keys = true;
    for (unsigned i = 0; i < schema->key_count; i++) {
        schema->keys[i].encoding = d_type_encoding(keys[i]);
        if (schema->keys[i].encoding == ENCODE_STRING_OR_ADDRESS && schema->value_words)
            schema->keys[i].encoding = ENCODE_STRING;
        schema->keys[i].size = d_size_of(generator, keys[i]);
        schema->integer_keys &= schema->keys[i].encoding == ENCODE_INTEGER;
    }
    return d_add_constant(generator, schema, sizeof *schema);
}

static void generate_statements(struct generator *generator, const struct d_node *list);

/* DTrace makes a clause of each branch, so each has its own record, and exit() skips the rest. */
static void generate_if(struct generator *generator, const struct d_node *node)
{
    d_emit(generator, OP_SPLIT, 0, 0, 0, 0);
    d_generate_value(generator, node->condition, 0);
    guint otherwise = d_emit(generator, OP_JUMP_IF_ZERO, 0, 0, 0, 0);
    generate_statements(generator, node->left);
    guint done = d_emit(generator, OP_JUMP, 0, 0, 0, 0);
    d_land_jump(generator, otherwise);
    generate_statements(generator, node->right);
    d_land_jump(generator, done);
    d_emit(generator, OP_SPLIT, 0, 0, 0, 0);
}

static void generate_statements(struct generator *generator, const struct d_node *list)
{
    for (; list; list = list->next) {
        generator->location = list->location;
        generator->statement = list;
        d_begin_action(generator);
        if (list->kind == NODE_IF)
            generate_if(generator, list);
        else
            d_generate_value(generator, list, 0);
    }
}

static void generate_clause(struct generator *generator, const struct d_clause *clause)
{
    GPtrArray *descriptions = generator->compiler->program->descriptions;
    guint skip = 0;

    for (guint i = 0; i < clause->description_count; i++)
        ((struct d_description *)descriptions->pdata[clause->first_description + i])->code =
            generator->code->len;
    generator->compiler->source = clause->source;
    generator->location = clause->location;
    generator->position = (struct script_position){0, 0};
    if (clause->predicate) {
        d_generate_value(generator, clause->predicate, 0);
        skip = d_emit(generator, OP_JUMP_IF_ZERO, 0, 0, 0, 0);
    }
    generate_statements(generator, clause->body);
    if (clause->predicate)
        d_land_jump(generator, skip);
    d_emit(generator, OP_END, 0, 0, 0, 0);
}

/* Returns where the area starts, and moves `end` past it. */
static uint64_t reserve(uint64_t *end, uint64_t size, uint64_t alignment)
{
    uint64_t start = *end;
    *end = (start + size + alignment - 1) / alignment * alignment;
    return start;
}

/*
 * The same for an area whose first bytes every firing uses. If all of these began at the start of a
 * page they would share one set of the processor's cache, and evict one another. So each begins at
 * a cache line of its own within its page.
 */
static uint64_t reserve_hot(uint64_t *end, uint64_t size, unsigned line)
{
    return reserve(end, line * CACHE_LINE + size, PAGE_BYTES) + line * CACHE_LINE;
}

static uint64_t power_of_two_within(uint64_t size)
{
    return UINT64_C(1) << (g_bit_storage(size) - 1);
}

static void lay_out_workspace(struct script_program *head, const struct d_options *options,
                              uint64_t variables_size)
{
    uint64_t end = offsetof(struct script_workspace, variables) + variables_size;
    head->scratch = reserve(&end, options->scratchsize, 8);
    head->scratch_end = end;
    head->partial_words = options->aggsize / 8;
    head->partials = reserve(&end, head->partial_words * 8, PAGE_BYTES);
    head->ring_words = power_of_two_within(options->bufsize / 8);
    head->ring = reserve(&end, head->ring_words * 8, PAGE_BYTES);
    head->workspace_size = end;
    head->workspace_count = CLAMP(WORKSPACES_SIZE / end, WORKSPACE_MINIMUM, WORKSPACE_LIMIT);
}

static void lay_out_memory(struct script_program *head, const struct d_options *options,
                           const struct generator *generator)
{
    uint64_t end = 0;
    reserve(&end, SCRIPT_PROGRAM_OFFSET + generator->bytecode->len, PAGE_BYTES);
    head->site_table = reserve_hot(&end, SCRIPT_SITE_TABLE_SIZE, 16);
    head->functions =
        reserve_hot(&end, SCRIPT_FUNCTION_LIMIT * sizeof(struct script_function_sites), 24);
    head->counters = reserve(&end, sizeof(struct script_counters), 64);
    head->globals_size = generator->space_sizes[SPACE_GLOBAL];
    head->globals = reserve(&end, head->globals_size, 64);
    head->element_bucket_count = power_of_two_within(options->dynvarsize / BYTES_PER_BUCKET);
    head->element_buckets = reserve(&end, head->element_bucket_count * sizeof(uint32_t), 64);
    head->element_words = options->dynvarsize / 8;
    head->elements = reserve(&end, head->element_words * 8, 64);
    /* Whole cache lines, so that threads do not slow one another. */
    reserve(&head->thread_size, sizeof(struct script_thread) + generator->space_sizes[SPACE_THREAD],
            64);
    head->threads = reserve(&end, SCRIPT_THREAD_LIMIT * head->thread_size, PAGE_BYTES);
    head->shared_size = end - head->counters;
    lay_out_workspace(head, options, generator->space_sizes[SPACE_CLAUSE]);
    head->workspaces = reserve_hot(&end, head->workspace_count * head->workspace_size, 40);
    head->zeros = reserve(&end, SCRIPT_OBJECT_LIMIT, PAGE_BYTES);
    head->observer_memory_size = end;
}

static void add_native_code(struct generator *generator, struct script_program *head)
{
    struct d_program *program = generator->compiler->program;
    g_autoptr(GByteArray) code = d_native_translate(program, generator->code);
    if (!code->len)
        return;
    head->native = append(generator->bytecode, code->data, code->len);
    head->native_size = code->len;
    program->native = d_native_map(code);
}

static void finish_bytecode(struct generator *generator)
{
    const struct d_compiler *compiler = generator->compiler;
    const struct d_options *options = &compiler->program->options;
    struct script_program head = {
        .string_size = options->strsize,
        .speculation_count = options->nspec,
        .records_need_cpu = !options->quiet || options->flowindent || compiler->sets_options,
        .wants_stacks = compiler->wants_stacks,
    };
    head.code = append(generator->bytecode, generator->code->data,
                       generator->code->len * sizeof(struct script_instruction));
    head.positions = append(generator->bytecode, generator->positions->data,
                            generator->positions->len * sizeof(struct script_position));
    if (!options->interpret)
        add_native_code(generator, &head);
    lay_out_memory(&head, options, generator);
    *d_program_head(compiler->program) = head;
}

bool d_generate(struct d_compiler *compiler)
{
    struct d_program *program = compiler->program;
    g_autoptr(GArray) code = g_array_sized_new(false, false, sizeof(struct script_instruction), 64);
    g_autoptr(GArray) positions =
        g_array_sized_new(false, false, sizeof(struct script_position), 64);
    struct generator generator = {
        .compiler = compiler, .bytecode = program->bytecode, .code = code, .positions = positions};

    d_add_constant(&generator, &(struct script_program){0}, sizeof(struct script_program));
    for (guint i = 0; i < program->aggregations->len; i++) {
        struct d_aggregation *aggregation = program->aggregations->pdata[i];
        aggregation->schema_offset =
            d_add_schema(&generator, &aggregation->schema, aggregation->keys);
    }
    for (guint i = 0; i < compiler->clauses->len && !compiler->error; i++)
        generate_clause(&generator, compiler->clauses->pdata[i]);
    if (!compiler->error)
        finish_bytecode(&generator);
    return !compiler->error;
}
