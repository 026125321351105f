#include "d/compiler/declare.h"

struct d_declarator *d_declarator_new(struct d_compiler *compiler, enum d_declarator_kind kind,
                                      struct d_declarator *inner, struct d_node *detail)
{
    struct d_declarator *declarator = d_new(compiler->arena, struct d_declarator);
    *declarator = (struct d_declarator){.kind = kind, .inner = inner, .detail = detail};
    return declarator;
}

struct d_declarator *d_declarator_name(struct d_compiler *compiler, const char *name)
{
    struct d_declarator *declarator = d_declarator_new(compiler, DECLARE_NAME, NULL, NULL);
    declarator->name = name;
    return declarator;
}

static void *refuse_words(struct d_compiler *compiler, struct d_location location)
{
    return d_fail(compiler, location, "D_DECL_COMBO", "invalid type combination");
}

unsigned d_add_word(struct d_compiler *compiler, struct d_location location, unsigned words,
                    enum d_word word)
{
    return words & 2 * word ? refuse_words(compiler, location) != NULL : words + word;
}

const struct d_type *d_basic_type(struct d_compiler *compiler, struct d_location location,
                                  unsigned words)
{
    static const struct {
        unsigned words;
        const struct d_type *plain, *without_sign;
    } types[] = {
        {0, &d_int, &d_unsigned},
        {WORD_CHAR, &d_char, &d_unsigned_char},
        {WORD_SHORT, &d_short, &d_unsigned_short},
        {WORD_LONG, &d_long, &d_unsigned_long},
        {2 * WORD_LONG, &d_long_long, &d_unsigned_long_long},
        {WORD_VOID, &d_void, NULL},
        {WORD_FLOAT, &d_float, NULL},
        {WORD_DOUBLE, &d_double, NULL},
        {WORD_LONG + WORD_DOUBLE, &d_long_double, NULL},
    };
    unsigned sign = words & (WORD_SIGNED | WORD_UNSIGNED);

    for (size_t i = 0; i < G_N_ELEMENTS(types) && sign != (WORD_SIGNED | WORD_UNSIGNED); i++) {
        bool is_integer = types[i].without_sign;
        unsigned optional = is_integer ? sign | (types[i].words == WORD_CHAR ? 0 : WORD_INT) : 0;
        if ((words & ~optional) == types[i].words)
            return sign == WORD_UNSIGNED ? types[i].without_sign : types[i].plain;
    }
    return refuse_words(compiler, location);
}

static const char *tagged_name(struct d_compiler *compiler, enum d_type_kind kind, const char *tag)
{
    const char *keyword = kind == TYPE_STRUCT ? "struct" : kind == TYPE_UNION ? "union" : "enum";
    return d_keep(compiler->arena, g_strjoin(" ", keyword, tag, NULL));
}

struct d_type *d_tagged_type(struct d_compiler *compiler, enum d_type_kind kind, const char *tag)
{
    const char *name = tagged_name(compiler, kind, tag);
    struct d_type *type = tag ? g_hash_table_lookup(compiler->tags, name) : NULL;
    if (type)
        return type;
    type = d_new(compiler->arena, struct d_type);
    *type = kind == TYPE_INTEGER ? d_int : (struct d_type){.kind = kind};
    type->name = name;
    if (tag)
        g_hash_table_insert(compiler->tags, (char *)name, type);
    if (tag && !compiler->source)
        g_hash_table_add(compiler->predefined_types, (char *)name);
    return type;
}

/* A string within another type keeps the size that strings have now. */
static const struct d_type *fixed(struct d_compiler *compiler, const struct d_type *type)
{
    return type == &compiler->string ? d_keep(compiler->arena, g_memdup2(type, sizeof *type))
                                     : type;
}

static bool within_limits(struct d_compiler *compiler, struct d_location location,
                          const struct d_type *type)
{
    if (type->depth > D_TYPE_DEPTH_LIMIT)
        return d_fail(compiler, location, "D_DECL_DEPTH", "type is nested more than %d deep",
                      D_TYPE_DEPTH_LIMIT);
    if (type->size > D_TYPE_SIZE_LIMIT)
        return d_fail(compiler, location, "D_DECL_ARRBIG", "type is larger than 1 GiB");
    return true;
}

static bool set_width(struct d_compiler *compiler, struct d_member *member, struct d_node *width)
{
    int64_t bits;
    if (!d_check_constant(compiler, width, "D_DECL_BFCONST", "bit-field size", &bits))
        return false;
    if (!d_is_integer(member->type))
        return d_fail(compiler, width->location, "D_DECL_BFTYPE", "invalid type for bit-field: %s",
                      member->name ? member->name : "(anon)");
    if (bits < (member->name != NULL) || (uint64_t)bits > 8 * member->type->size)
        return d_fail(compiler, width->location, bits > 0 ? "D_DECL_BFSIZE" : "D_DECL_BFCONST",
                      "bit-field size does not fit its type: %s",
                      member->name ? member->name : "(anon)");
    member->bits = bits;
    return true;
}

/* `declared->right` is the width of a bit-field. */
static struct d_member *new_member(struct d_compiler *compiler, const struct d_node *declared,
                                   const struct d_type *so_far)
{
    struct d_member *member = d_new(compiler->arena, struct d_member), other;
    const char *name = declared->text;
    *member = (struct d_member){.name = name, .type = fixed(compiler, declared->type)};

    if (declared->list)
        return d_fail(compiler, declared->location, "D_DECL_DYNOBJ",
                      "cannot have dynamic member: %s", name ? name : "(anon)");
    if (!member->type->size && member->type->kind != TYPE_ARRAY)
        return d_fail(compiler, declared->location, "D_DECL_INCOMPLETE",
                      "member %s has the incomplete type %s", name ? name : "(anon)",
                      d_name_of(compiler, member->type));
    if (name && d_type_member(so_far, name, &other))
        return d_fail(compiler, declared->location, "D_DECL_IDRED", "duplicate member: %s", name);
    if (declared->right)
        return set_width(compiler, member, declared->right) ? member : NULL;
    if (!name && !d_is_compound(member->type))
        return d_fail(compiler, declared->location, "D_DECL_MNAME",
                      "member declaration requires a name");
    return member;
}

static void *refuse_members(struct d_compiler *compiler, struct d_location location,
                            const struct d_type *type)
{
    return d_fail(compiler, location, "D_DECL_MEMBERS", "%s has more than %d members", type->name,
                  D_MEMBER_LIMIT);
}

const struct d_type *d_define_compound(struct d_compiler *compiler, struct d_location location,
                                       enum d_type_kind kind, const char *tag,
                                       struct d_node *members)
{
    struct d_type draft = {.kind = kind}, *type = d_tagged_type(compiler, kind, tag);
    if (type->size && compiler->source &&
        g_hash_table_remove(compiler->predefined_types, type->name)) {
        g_hash_table_remove(compiler->tags, type->name);
        type = d_tagged_type(compiler, kind, tag);
    }
    if (type->size)
        return d_fail(compiler, location, "D_DECL_TYPERED", "type redeclared: %s", type->name);
    if (d_list_length(members) > D_MEMBER_LIMIT)
        return refuse_members(compiler, location, type);
    for (struct d_member **end = &draft.members; members; members = members->next) {
        if (!(*end = new_member(compiler, members, &draft)))
            return NULL;
        end = &(*end)->next;
    }
    d_type_lay_out(type, draft.members);
    if (type->count > D_MEMBER_LIMIT)
        return refuse_members(compiler, location, type);
    return within_limits(compiler, location, type) ? type : NULL;
}

static const struct d_type *array_of(struct d_compiler *compiler, struct d_location location,
                                     const struct d_type *element, struct d_node *size)
{
    int64_t count = 0;
    if (size && !d_check_constant(compiler, size, "D_DECL_ARRSUB", "array dimension", &count))
        return NULL;
    if (size && count <= 0)
        return d_fail(compiler, location, "D_DECL_ARRSUB",
                      "positive integral constant expression or tuple signature expected as array "
                      "declaration subscript");
    if (count > D_TYPE_SIZE_LIMIT)
        return d_fail(compiler, location, "D_DECL_ARRBIG", "array dimension too big");
    if (!element->size)
        return d_fail(compiler, location, "D_DECL_INCOMPLETE", "array of the incomplete type %s",
                      d_name_of(compiler, element));
    return d_type_derive(compiler->arena, TYPE_ARRAY, fixed(compiler, element), count);
}

struct d_node *d_apply_declarator(struct d_compiler *compiler, struct d_location location,
                                  const struct d_type *base, const struct d_declarator *declarator)
{
    struct d_node declared = {.kind = NODE_NAME, .location = location, .type = base};
    for (; declarator->kind != DECLARE_NAME; declarator = declarator->inner) {
        if (declarator->kind == DECLARE_KEYS && declarator->inner->kind != DECLARE_NAME)
            return d_fail(compiler, location, "D_DECL_DYNOBJ",
                          "an associative array cannot be part of another type");
        if (declarator->kind == DECLARE_KEYS)
            declared.list = declarator->detail;
        else if (declarator->kind == DECLARE_ARRAY)
            declared.type = array_of(compiler, location, declared.type, declarator->detail);
        else
            declared.type = d_type_derive(
                compiler->arena, declarator->kind == DECLARE_POINTER ? TYPE_POINTER : TYPE_FUNCTION,
                declared.type, 0);
        if (!declared.type || !within_limits(compiler, location, declared.type))
            return NULL;
    }
    declared.text = declarator->name;
    return d_node_new(compiler, declared);
}

bool d_check_prototype(struct d_compiler *compiler, const struct d_node *parameters,
                       bool is_variadic)
{
    for (const struct d_node *it = parameters; it; it = it->next) {
        if (it->list)
            return d_fail(compiler, it->location, "D_DECL_PROTO_TYPE",
                          "function prototype may not use an associative array as a parameter");
        if (it->type == &d_void && it->text)
            return d_fail(compiler, it->location, "D_DECL_PROTO_NAME",
                          "void parameter may not have a name: %s", it->text);
        if (it->type == &d_void && (parameters->next || is_variadic))
            return d_fail(compiler, it->location, "D_DECL_PROTO_VOID",
                          "void must be sole parameter");
    }
    return true;
}

static bool define_type(struct d_compiler *compiler, const struct d_node *declared)
{
    const struct d_type *old = g_hash_table_lookup(compiler->typedefs, declared->text);
    const struct d_type *type = declared->type;

    if (declared->list)
        return d_fail(compiler, declared->location, "D_DECL_DYNOBJ",
                      "an associative array cannot be a type: %s", declared->text);
    if (old && !d_type_equal(old, type) &&
        !g_hash_table_remove(compiler->predefined_types, declared->text))
        return d_fail(compiler, declared->location, "D_DECL_IDRED", "typedef redeclared: %s",
                      declared->text);
    if (d_is_integer(type)) {
        struct d_type *named = d_keep(compiler->arena, g_memdup2(type, sizeof *type));
        named->name = declared->text;
        type = named;
    } else if (d_is_compound(type) && !type->typedef_name) {
        ((struct d_type *)type)->typedef_name = declared->text;
    }
    g_hash_table_insert(compiler->typedefs, (char *)declared->text, (void *)type);
    if (!compiler->source)
        g_hash_table_add(compiler->predefined_types, (char *)declared->text);
    return true;
}

static struct d_variable *new_variable(struct d_compiler *compiler, const struct d_node *declared)
{
    struct d_variable *variable = d_new(compiler->arena, struct d_variable);
    *variable = (struct d_variable){.name = declared->text,
                                    .type = declared->type,
                                    .is_predefined = !compiler->source,
                                    .has_declared_keys = true};
    if (d_list_length(declared->list) > SCRIPT_KEY_LIMIT)
        return d_fail(compiler, declared->location, "D_NOTUPREG", "%s has more than %d keys",
                      declared->text, SCRIPT_KEY_LIMIT);
    for (const struct d_node *key = declared->list; key; key = key->next) {
        if (!key->type->size || key->list)
            return d_fail(compiler, declared->location, "D_DECL_PROTO_TYPE",
                          "%s cannot be the type of a key", d_name_of(compiler, key->type));
        variable->keys[variable->key_count++] = key->type;
    }
    return variable;
}

static bool same_declaration(const struct d_variable *old, const struct d_variable *variable)
{
    bool same = old->kind == VARIABLE_STORED && variable->kind == VARIABLE_STORED &&
                old->key_count == variable->key_count && d_type_equal(old->type, variable->type);
    for (unsigned i = 0; same && i < old->key_count; i++)
        same = d_type_equal(old->keys[i], variable->keys[i]);
    return same;
}

static bool add_variable(struct d_compiler *compiler, struct d_location location,
                         struct d_variable *variable)
{
    GHashTable *space = compiler->variables[variable->space];
    const struct d_variable *old = g_hash_table_lookup(space, variable->name);

    if (old && same_declaration(old, variable))
        return true;
    if ((old && !old->is_predefined) ||
        (variable->space == SPACE_GLOBAL && d_is_builtin(variable->name)))
        return d_fail(compiler, location, "D_DECL_IDRED", "identifier redeclared: %s",
                      variable->name);
    g_hash_table_insert(space, (char *)variable->name, variable);
    return true;
}

bool d_declare(struct d_compiler *compiler, enum d_storage storage, const struct d_node *declared)
{
    if (storage == STORAGE_TYPEDEF)
        return define_type(compiler, declared);
    /* These come with C headers, and name nothing that a script can use. */
    if (storage == STORAGE_EXTERN || declared->type->kind == TYPE_FUNCTION)
        return true;
    if (!declared->type->size)
        return d_fail(compiler, declared->location,
                      declared->type == &d_void            ? "D_DECL_VOIDOBJ"
                      : declared->type->kind == TYPE_ARRAY ? "D_DECL_ARRNULL"
                                                           : "D_DECL_INCOMPLETE",
                      "%s has the incomplete type %s", declared->text,
                      d_name_of(compiler, declared->type));
    if (storage == STORAGE_THIS && declared->list)
        return d_fail(compiler, declared->location, "D_DECL_LOCASSC",
                      "associative arrays may not be declared as local variables: %s",
                      declared->text);
    struct d_variable *variable = new_variable(compiler, declared);
    if (!variable)
        return false;
    variable->space = storage == STORAGE_SELF   ? SPACE_THREAD
                      : storage == STORAGE_THIS ? SPACE_CLAUSE
                                                : SPACE_GLOBAL;
    return add_variable(compiler, declared->location, variable);
}

static struct d_variable *new_inline(struct d_compiler *compiler, const struct d_node *declared)
{
    struct d_variable *variable = new_variable(compiler, declared);
    if (!variable)
        return NULL;
    variable->kind = VARIABLE_INLINE;
    variable->parameters = d_new_array(compiler->arena, struct d_variable, variable->key_count);
    struct d_variable *parameter = variable->parameters;
    for (const struct d_node *key = declared->list; key; key = key->next)
        *parameter++ =
            (struct d_variable){.kind = VARIABLE_PARAMETER, .name = key->text, .type = key->type};
    return variable;
}

/* Checks what an inline or a translator's member stands for, with the parameters in scope. */
static struct d_node *check_definition(struct d_compiler *compiler, const struct d_variable *scope,
                                       const char *name, const struct d_type *type,
                                       struct d_node *definition)
{
    compiler->expanding = scope;
    definition = d_check_value(compiler, definition);
    compiler->expanding = NULL;
    if (definition && !d_is_compatible(type, definition))
        return d_fail(compiler, definition->location, "D_OP_INCOMPAT",
                      "%s definition uses incompatible types: \"%s\" = \"%s\"", name,
                      d_name_of(compiler, type), d_name_of(compiler, definition->type));
    return definition;
}

bool d_define_inline(struct d_compiler *compiler, const struct d_node *declared,
                     struct d_node *definition)
{
    struct d_variable *variable = new_inline(compiler, declared);
    if (!variable || !(definition = check_definition(compiler, variable, declared->text,
                                                     declared->type, definition)))
        return false;
    variable->definition = d_convert(compiler, definition, declared->type);
    return variable->definition && add_variable(compiler, declared->location, variable);
}

bool d_define_enumerator(struct d_compiler *compiler, struct d_location location, const char *name,
                         struct d_node *value)
{
    if (value && !d_check_constant(compiler, value, "D_DECL_ENCONST", "enumerator",
                                   &compiler->next_enumerator))
        return false;
    int64_t number = compiler->next_enumerator;
    if (number < INT32_MIN || number > UINT32_MAX)
        return d_fail(compiler, location, "D_DECL_ENOFLOW", "enumerator '%s' value exceeds INT_MAX",
                      name);
    struct d_enumerator *enumerator = d_new(compiler->arena, struct d_enumerator);
    *enumerator = (struct d_enumerator){name, compiler->next_enumerator++, compiler->enumerators};
    compiler->enumerators = enumerator;
    const struct d_type *type = number > INT32_MAX ? &d_unsigned : &d_int;
    return d_define_inline(compiler,
                           &(struct d_node){.location = location, .text = name, .type = type},
                           d_node_integer(compiler, location, type, number));
}

static bool check_translation(struct d_compiler *compiler, const struct d_translator *translator,
                              struct d_node *member)
{
    member->member = d_new(compiler->arena, struct d_member);
    if (!d_type_member(translator->to, member->text, member->member))
        return d_fail(compiler, member->location, "D_XLATE_MEMB",
                      "translator member %s is not a member of %s", member->text,
                      translator->to->name);
    member->type = member->member->type;
    member->left =
        check_definition(compiler, translator->input, member->text, member->type, member->left);
    if (member->left)
        member->depth = member->left->depth + 1;
    return member->left;
}

bool d_define_translator(struct d_compiler *compiler, const struct d_type *to,
                         const struct d_node *input, struct d_node *members)
{
    if (!d_is_compound(to) || !to->size)
        return d_fail(compiler, input->location, "D_XLATE_SOU",
                      "translator output type must be a struct or union");
    for (const struct d_translator *old = compiler->translators; old; old = old->next)
        if (old->to == to && d_type_equal(old->from, input->type))
            return d_fail(compiler, input->location, "D_XLATE_REDECL",
                          "translator from %s to %s has already been declared",
                          d_name_of(compiler, input->type), to->name);

    struct d_translator *translator = d_new(compiler->arena, struct d_translator);
    struct d_node scope = {
        .location = input->location, .text = to->name, .list = (struct d_node *)input};
    *translator = (struct d_translator){input->type, to, new_inline(compiler, &scope), members,
                                        compiler->translators};
    if (!translator->input)
        return false;
    for (struct d_node *member = members; member; member = member->next)
        if (!check_translation(compiler, translator, member))
            return false;
    compiler->translators = translator;
    return true;
}

struct d_node *d_offset_of(struct d_compiler *compiler, struct d_location location,
                           const struct d_type *type, const char *name)
{
    struct d_member member;
    if (!d_is_compound(type))
        return d_fail(compiler, location, "D_OFFSETOF_TYPE",
                      "offsetof cannot be applied to type that is not a struct or union");
    if (!d_type_member(type, name, &member))
        return d_fail(compiler, location, "D_UNKNOWN",
                      "failed to determine offset of %s: Invalid member name", name);
    if (member.bits)
        return d_fail(compiler, location, "D_OFFSETOF_BITFIELD",
                      "cannot take offset of a bit-field: %s", name);
    return d_node_integer(compiler, location, &d_unsigned_long, member.offset);
}
