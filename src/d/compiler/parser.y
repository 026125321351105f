/* D's grammar. The actions only build nodes and hand declarations to declare.c. */
%require "3.6"
%define api.pure full
%define api.prefix {d_yy}
%define api.token.prefix {TOKEN_}
%define api.value.type union
%define api.location.type {struct d_location}
%locations
%param {void *scanner}
%parse-param {struct d_compiler *compiler}
%expect 0

%code requires {
#include "d/compiler/declare.h"

/* What the declarators of one declaration share, and the members that they have declared. */
struct d_declaration {
    enum d_storage storage;
    const struct d_type *type;
    struct d_list members;
};
}

%code provides {
int d_yylex(D_YYSTYPE *value, struct d_location *location, void *scanner);
/* Reports a syntax error at the token that was read last. */
void d_lexer_complain(void *scanner, struct d_location location);
}

%code {
#define YYMAXDEPTH (8 * D_NESTING_LIMIT)
#define YYLLOC_DEFAULT(result, parts, count) ((result) = YYRHSLOC(parts, (count) ? 1 : 0))

#define NEED(result) do { if (!(result)) YYABORT; } while (0)
#define NODE(result, node_kind, at, ...) \
    NEED(result = d_node_new(compiler, (struct d_node){.kind = node_kind, .location = at, __VA_ARGS__}))
#define UNARY(result, what, at, operand) \
    NODE(result, NODE_UNARY, at, .operation = OPERATION_##what, .left = operand)
#define BINARY(result, what, at, first, second) \
    NODE(result, NODE_BINARY, at, .operation = OPERATION_##what, .left = first, .right = second)
#define STEP(result, what, at, operand, gives_old) \
    NODE(result, NODE_ASSIGN, at, .operation = what, .left = operand, .value = gives_old, \
         .right = d_node_integer(compiler, at, &d_int, 1))
#define LIST(node) d_list_append((struct d_list){NULL, NULL}, node)
#define DECLARATOR(kind, inner, detail) d_declarator_new(compiler, DECLARE_##kind, inner, detail)

static void d_yyerror(struct d_location *location, void *scanner, struct d_compiler *compiler,
                      const char *message)
{
    if (g_str_has_prefix(message, "syntax"))
        d_lexer_complain(scanner, *location);
    else
        d_fail(compiler, *location, "D_NESTING", "program is nested more than %d deep",
               D_NESTING_LIMIT);
}

/* `declarator` is NULL for padding, and for an anonymous struct or union. */
static bool add_member(struct d_compiler *compiler, struct d_declaration *declaration,
                       struct d_location location, struct d_declarator *declarator,
                       struct d_node *width)
{
    struct d_node *member = d_apply_declarator(compiler, location, declaration->type,
                                               declarator ? declarator : d_declarator_name(compiler, NULL));
    if (member) {
        member->right = width;
        declaration->members = d_list_append(declaration->members, member);
    }
    return member;
}

static bool declare(struct d_compiler *compiler, const struct d_declaration *declaration,
                    struct d_location location, const struct d_declarator *declarator)
{
    struct d_node *declared = d_apply_declarator(compiler, location, declaration->type, declarator);
    return declared && d_declare(compiler, declaration->storage, declared);
}
}

%token <struct d_node *> CONSTANT STRING DESCRIPTION
%token <const char *> IDENTIFIER TYPE_NAME AGGREGATION
%token <enum d_word> BASIC_TYPE
%token <enum d_operation> ASSIGN STEP
%token QUALIFIER STORAGE_CLASS TYPEDEF EXTERN SELF THIS STRUCT UNION ENUM INLINE TRANSLATOR
%token SIZEOF OFFSETOF STRINGOF XLATE IF ELSE
%token ARROW ELLIPSIS BEGIN_PREDICATE END_PREDICATE RESERVED

%type <struct d_node *> expression assignment conditional binary cast unary postfix primary strings
%type <struct d_node *> predicate block branch statement parameter optional_width
%type <struct d_list> descriptions statements arguments parameters members translations
%type <const struct d_type *> type named_type type_name
%type <struct d_declarator *> declarator direct abstract direct_abstract pointer pointer_abstract
%type <struct d_declaration> specifiers declarators member_declarators
%type <enum d_storage> storage
%type <enum d_type_kind> compound
%type <const char *> name optional_name
%type <unsigned> words

%precedence IF
%precedence ELSE
%left LOGICAL_OR
%left LOGICAL_XOR
%left LOGICAL_AND
%left '|'
%left '^'
%left '&'
%left EQUAL NOT_EQUAL
%left '<' '>' LESS_OR_EQUAL GREATER_OR_EQUAL
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' '%'

%%

program
    : items
    | items descriptions { NEED(d_add_clause(compiler, $2.first, NULL, NULL)); }
    | items descriptions predicate {
        d_fail(compiler, @3, "D_SYNTAX", "expected actions { } following probe description and predicate");
        YYABORT;
    }
    ;

items: %empty | items item ;

item
    : descriptions block { NEED(d_add_clause(compiler, $1.first, NULL, $2)); }
    | descriptions predicate block { NEED(d_add_clause(compiler, $1.first, $2, $3)); }
    | ';'
    | specifiers ';' {
        if (!d_is_compound($1.type) && !g_str_has_prefix(d_name_of(compiler, $1.type), "enum"))
            NEED(d_fail(compiler, @1, "D_DECL_USELESS", "useless declaration: it declares no name"));
    }
    | declarators ';'
    | INLINE type declarator '=' assignment ';' {
        struct d_node *declared = d_apply_declarator(compiler, @3, $2, $3);
        NEED(declared && d_define_inline(compiler, declared, $5));
    }
    | TRANSLATOR type '<' parameter '>' '{' translations '}' ';' {
        NEED(d_define_translator(compiler, $2, $4, $7.first));
    }
    ;

descriptions
    : DESCRIPTION { $$ = LIST($1); }
    | descriptions ',' DESCRIPTION { $$ = d_list_append($1, $3); }
    ;

predicate: BEGIN_PREDICATE expression END_PREDICATE { $$ = $2; } ;

translations
    : %empty { $$ = LIST(NULL); }
    | translations name '=' assignment ';' {
        struct d_node *member;
        NODE(member, NODE_MEMBER, @2, .text = $2, .left = $4);
        $$ = d_list_append($1, member);
    }
    ;

/* Statements. The last one of a block needs no semicolon. */

block
    : '{' statements '}' { $$ = $2.first; }
    | '{' statements expression '}' { $$ = d_list_append($2, $3).first; }
    ;

statements
    : %empty { $$ = LIST(NULL); }
    | statements statement { $$ = d_list_append($1, $2); }
    ;

statement
    : ';' { $$ = NULL; }
    | expression ';'
    | IF '(' expression ')' branch %prec IF { NODE($$, NODE_IF, @1, .condition = $3, .left = $5); }
    | IF '(' expression ')' branch ELSE branch {
        NODE($$, NODE_IF, @1, .condition = $3, .left = $5, .right = $7);
    }
    ;

branch: statement | block ;

/* Expressions. */

expression
    : assignment
    | expression ',' assignment { NODE($$, NODE_COMMA, @2, .left = $1, .right = $3); }
    ;

assignment
    : conditional
    | unary '=' assignment { NODE($$, NODE_ASSIGN, @2, .left = $1, .right = $3); }
    | unary ASSIGN assignment { NODE($$, NODE_ASSIGN, @2, .operation = $2, .left = $1, .right = $3); }
    ;

conditional
    : binary
    | binary '?' expression ':' conditional {
        NODE($$, NODE_CONDITIONAL, @2, .condition = $1, .left = $3, .right = $5);
    }
    ;

binary
    : cast
    | binary LOGICAL_OR binary { BINARY($$, LOGICAL_OR, @2, $1, $3); }
    | binary LOGICAL_XOR binary { BINARY($$, LOGICAL_XOR, @2, $1, $3); }
    | binary LOGICAL_AND binary { BINARY($$, LOGICAL_AND, @2, $1, $3); }
    | binary '|' binary { BINARY($$, OR, @2, $1, $3); }
    | binary '^' binary { BINARY($$, XOR, @2, $1, $3); }
    | binary '&' binary { BINARY($$, AND, @2, $1, $3); }
    | binary EQUAL binary { BINARY($$, EQUAL, @2, $1, $3); }
    | binary NOT_EQUAL binary { BINARY($$, NOT_EQUAL, @2, $1, $3); }
    | binary '<' binary { BINARY($$, LESS, @2, $1, $3); }
    | binary '>' binary { BINARY($$, GREATER, @2, $1, $3); }
    | binary LESS_OR_EQUAL binary { BINARY($$, LESS_OR_EQUAL, @2, $1, $3); }
    | binary GREATER_OR_EQUAL binary { BINARY($$, GREATER_OR_EQUAL, @2, $1, $3); }
    | binary SHIFT_LEFT binary { BINARY($$, SHIFT_LEFT, @2, $1, $3); }
    | binary SHIFT_RIGHT binary { BINARY($$, SHIFT_RIGHT, @2, $1, $3); }
    | binary '+' binary { BINARY($$, ADD, @2, $1, $3); }
    | binary '-' binary { BINARY($$, SUBTRACT, @2, $1, $3); }
    | binary '*' binary { BINARY($$, MULTIPLY, @2, $1, $3); }
    | binary '/' binary { BINARY($$, DIVIDE, @2, $1, $3); }
    | binary '%' binary { BINARY($$, REMAINDER, @2, $1, $3); }
    ;

cast
    : unary
    | '(' type_name ')' cast { NODE($$, NODE_CAST, @1, .type = $2, .left = $4); }
    ;

unary
    : postfix
    | STEP unary { STEP($$, $1, @1, $2, false); }
    | '&' cast { NODE($$, NODE_ADDRESS, @1, .left = $2); }
    | '*' cast { NODE($$, NODE_DEREFERENCE, @1, .left = $2); }
    | '+' cast { UNARY($$, ADD, @1, $2); }
    | '-' cast { UNARY($$, SUBTRACT, @1, $2); }
    | '~' cast { UNARY($$, COMPLEMENT, @1, $2); }
    | '!' cast { UNARY($$, NOT, @1, $2); }
    | SIZEOF unary { NODE($$, NODE_SIZEOF, @1, .left = $2); }
    | SIZEOF '(' type_name ')' { NODE($$, NODE_SIZEOF, @1, .type = $3); }
    | STRINGOF cast { NODE($$, NODE_STRINGOF, @1, .left = $2); }
    ;

postfix
    : primary
    | postfix '[' arguments ']' { NODE($$, NODE_INDEX, @1, .left = $1, .list = $3.first); }
    | postfix '.' name { NODE($$, NODE_MEMBER, @2, .left = $1, .text = $3); }
    | postfix ARROW name { NODE($$, NODE_ARROW, @2, .left = $1, .text = $3); }
    | postfix STEP { STEP($$, $2, @2, $1, true); }
    ;

primary
    : CONSTANT
    | strings
    | '(' expression ')' { $$ = $2; }
    | IDENTIFIER { NODE($$, NODE_NAME, @1, .text = $1, .value = SPACE_GLOBAL); }
    | SELF ARROW name { NODE($$, NODE_NAME, @1, .text = $3, .value = SPACE_THREAD); }
    | THIS ARROW name { NODE($$, NODE_NAME, @1, .text = $3, .value = SPACE_CLAUSE); }
    | AGGREGATION { NODE($$, NODE_AGGREGATION, @1, .text = $1); }
    | IDENTIFIER '(' ')' { NODE($$, NODE_CALL, @1, .text = $1); }
    | IDENTIFIER '(' arguments ')' { NODE($$, NODE_CALL, @1, .text = $1, .list = $3.first); }
    | OFFSETOF '(' type_name ',' name ')' { NEED($$ = d_offset_of(compiler, @1, $3, $5)); }
    | XLATE '<' type_name '>' '(' expression ')' { NODE($$, NODE_XLATE, @1, .type = $3, .list = $6); }
    ;

strings
    : STRING
    | strings STRING {
        NEED($$ = d_node_join_strings(compiler, $1, $2));
    }
    ;

arguments
    : assignment { $$ = LIST($1); }
    | arguments ',' assignment { $$ = d_list_append($1, $3); }
    ;

name: IDENTIFIER | TYPE_NAME ;
optional_name: %empty { $$ = NULL; } | name ;

/* Declarations. */

declarators
    : specifiers declarator { NEED(declare(compiler, &$1, @2, $2)); $$ = $1; }
    | storage IDENTIFIER {
        $$ = (struct d_declaration){.storage = $1, .type = &d_int};
        NEED(declare(compiler, &$$, @2, d_declarator_name(compiler, $2)));
    }
    | declarators ',' declarator { NEED(declare(compiler, &$1, @3, $3)); $$ = $1; }
    ;

specifiers
    : type { $$ = (struct d_declaration){.storage = STORAGE_GLOBAL, .type = $1}; }
    | storage type { $$ = (struct d_declaration){.storage = $1, .type = $2}; }
    ;

storage
    : SELF { $$ = STORAGE_SELF; }
    | THIS { $$ = STORAGE_THIS; }
    | TYPEDEF { $$ = STORAGE_TYPEDEF; }
    | EXTERN { $$ = STORAGE_EXTERN; }
    | STORAGE_CLASS { $$ = STORAGE_GLOBAL; }
    ;

qualifiers: %empty | qualifiers QUALIFIER ;

type
    : words { NEED($$ = d_basic_type(compiler, @1, $1)); }
    | named_type qualifiers
    | QUALIFIER type { $$ = $2; }
    ;

words
    : BASIC_TYPE { $$ = $1; }
    | words BASIC_TYPE { NEED($$ = d_add_word(compiler, @2, $1, $2)); }
    | words QUALIFIER
    ;

named_type
    : TYPE_NAME { $$ = g_hash_table_lookup(compiler->typedefs, $1); }
    | compound name { $$ = d_tagged_type(compiler, $1, $2); }
    | compound optional_name '{' members '}' {
        NEED($$ = d_define_compound(compiler, @1, $1, $2, $4.first));
    }
    | ENUM name { $$ = d_tagged_type(compiler, TYPE_INTEGER, $2); }
    | ENUM optional_name '{' {
        compiler->next_enumerator = 0;
        compiler->enumerators = NULL;
    } enumerators optional_comma '}' {
        struct d_type *type = d_tagged_type(compiler, TYPE_INTEGER, $2);
        type->enumerators = compiler->enumerators;
        $$ = type;
    }
    ;

compound: STRUCT { $$ = TYPE_STRUCT; } | UNION { $$ = TYPE_UNION; } ;

members
    : member_declarators ';' { $$ = $1.members; }
    | members member_declarators ';' {
        $1.last->next = $2.members.first;
        $$ = (struct d_list){$1.first, $2.members.last};
    }
    ;

member_declarators
    : type optional_width {
        $$ = (struct d_declaration){.type = $1};
        NEED(add_member(compiler, &$$, @1, NULL, $2));
    }
    | type declarator optional_width {
        $$ = (struct d_declaration){.type = $1};
        NEED(add_member(compiler, &$$, @2, $2, $3));
    }
    | member_declarators ',' declarator optional_width { NEED(add_member(compiler, &$$, @3, $3, $4)); }
    | member_declarators ',' ':' conditional { NEED(add_member(compiler, &$$, @3, NULL, $4)); }
    ;

optional_width: %empty { $$ = NULL; } | ':' conditional { $$ = $2; } ;
optional_comma: %empty | ',' ;
enumerators: enumerator | enumerators ',' enumerator ;

enumerator
    : IDENTIFIER { NEED(d_define_enumerator(compiler, @1, $1, NULL)); }
    | IDENTIFIER '=' conditional { NEED(d_define_enumerator(compiler, @1, $1, $3)); }
    ;

/* Parentheses only ever hold a pointer, which tells them from a list of parameters. */
declarator: direct | pointer ;
pointer: '*' qualifiers declarator { $$ = DECLARATOR(POINTER, $3, NULL); } ;

direct
    : name { $$ = d_declarator_name(compiler, $1); }
    | '(' pointer ')' { $$ = $2; }
    | direct '[' ']' { $$ = DECLARATOR(ARRAY, $1, NULL); }
    | direct '[' conditional ']' { $$ = DECLARATOR(ARRAY, $1, $3); }
    | direct '[' parameters ']' { $$ = DECLARATOR(KEYS, $1, $3.first); }
    | direct '[' ELLIPSIS ']' {
        NEED($$ = d_fail(compiler, @3, "D_DECL_PROTO_VARARGS",
                         "array prototype may not use a variable-length argument list"));
    }
    | direct prototype { $$ = DECLARATOR(FUNCTION, $1, NULL); }
    ;

abstract: direct_abstract | pointer_abstract ;
pointer_abstract: '*' qualifiers abstract { $$ = DECLARATOR(POINTER, $3, NULL); } ;

direct_abstract
    : %empty { $$ = d_declarator_name(compiler, NULL); }
    | '(' pointer_abstract ')' { $$ = $2; }
    | '(' pointer_abstract ')' prototype { $$ = DECLARATOR(FUNCTION, $2, NULL); }
    | direct_abstract '[' ']' { $$ = DECLARATOR(ARRAY, $1, NULL); }
    | direct_abstract '[' conditional ']' { $$ = DECLARATOR(ARRAY, $1, $3); }
    ;

prototype
    : '(' ')'
    | '(' ELLIPSIS ')'
    | '(' parameters ')' { NEED(d_check_prototype(compiler, $2.first, false)); }
    | '(' parameters ',' ELLIPSIS ')' { NEED(d_check_prototype(compiler, $2.first, true)); }
    ;

parameters
    : parameter { $$ = LIST($1); }
    | parameters ',' parameter { $$ = d_list_append($1, $3); }
    ;

parameter
    : type declarator { NEED($$ = d_apply_declarator(compiler, @1, $1, $2)); }
    | type abstract { NEED($$ = d_apply_declarator(compiler, @1, $1, $2)); }
    | STORAGE_CLASS {
        NEED($$ = d_fail(compiler, @1, "D_DECL_PARMCLASS",
                         "inappropriate storage class for function or associative array parameter"));
    }
    ;

type_name
    : type abstract {
        struct d_node *declared = d_apply_declarator(compiler, @1, $1, $2);
        NEED(declared);
        $$ = declared->type;
    }
    ;
