/*
 * D's tokens. Between clauses (INITIAL) nearly any word is a probe description; within a predicate, a
 * block or a declaration (CODE) the tokens are C's. The lexer tells which by itself, from braces.
 */
%option reentrant bison-bridge bison-locations prefix="d_yy" extra-type="struct lexer *"
%option noyywrap nounput noinput nodefault never-interactive 8bit warn
%x CODE

%top{
#include "d/parser.h"

#define YYSTYPE D_YYSTYPE
#define YYLTYPE struct d_location

struct lexer {
    struct d_compiler *compiler;
    const char *text, *next; /* the caller's text, and what follows the token in it */
    struct d_location location;
    enum { IN_PREDICATE, IN_BLOCK, IN_DECLARATION } place;
    unsigned braces;
};
}

%{
#define YY_USER_ACTION *yylloc = yyextra->location; yyextra->next += yyleng;
#define COMPILER yyextra->compiler
#define FAIL(...) do { d_fail(COMPILER, *yylloc, __VA_ARGS__); return TOKEN_D_YYerror; } while (0)
#define GIVE(token, node) return (yylval->TOKEN_##token = (node)) ? TOKEN_##token : TOKEN_D_YYerror
#define OPERATOR(token, what) yylval->TOKEN_##token = OPERATION_##what; return TOKEN_##token

static const struct keyword {
    const char *word;
    int token;
    enum d_word basic;
} keywords[] = {
    {"char", TOKEN_BASIC_TYPE, WORD_CHAR},
    {"double", TOKEN_BASIC_TYPE, WORD_DOUBLE},
    {"float", TOKEN_BASIC_TYPE, WORD_FLOAT},
    {"int", TOKEN_BASIC_TYPE, WORD_INT},
    {"long", TOKEN_BASIC_TYPE, WORD_LONG},
    {"short", TOKEN_BASIC_TYPE, WORD_SHORT},
    {"signed", TOKEN_BASIC_TYPE, WORD_SIGNED},
    {"unsigned", TOKEN_BASIC_TYPE, WORD_UNSIGNED},
    {"void", TOKEN_BASIC_TYPE, WORD_VOID},
    {"auto", TOKEN_STORAGE_CLASS, 0}, {"const", TOKEN_QUALIFIER, 0}, {"register", TOKEN_QUALIFIER, 0},
    {"restrict", TOKEN_QUALIFIER, 0}, {"static", TOKEN_STORAGE_CLASS, 0},
    {"userland", TOKEN_QUALIFIER, 0}, {"volatile", TOKEN_QUALIFIER, 0},
    {"else", TOKEN_ELSE, 0}, {"enum", TOKEN_ENUM, 0}, {"extern", TOKEN_EXTERN, 0},
    {"if", TOKEN_IF, 0}, {"inline", TOKEN_INLINE, 0}, {"offsetof", TOKEN_OFFSETOF, 0},
    {"self", TOKEN_SELF, 0}, {"sizeof", TOKEN_SIZEOF, 0}, {"stringof", TOKEN_STRINGOF, 0},
    {"struct", TOKEN_STRUCT, 0}, {"this", TOKEN_THIS, 0}, {"translator", TOKEN_TRANSLATOR, 0},
    {"typedef", TOKEN_TYPEDEF, 0}, {"union", TOKEN_UNION, 0}, {"xlate", TOKEN_XLATE, 0},
    {"break", TOKEN_RESERVED, 0}, {"case", TOKEN_RESERVED, 0}, {"continue", TOKEN_RESERVED, 0},
    {"default", TOKEN_RESERVED, 0}, {"do", TOKEN_RESERVED, 0}, {"for", TOKEN_RESERVED, 0},
    {"goto", TOKEN_RESERVED, 0}, {"return", TOKEN_RESERVED, 0}, {"switch", TOKEN_RESERVED, 0},
    {"while", TOKEN_RESERVED, 0},
};

static int word_token(struct d_compiler *compiler, const char *word, YYSTYPE *value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
        if (*keywords[i].word == *word && g_str_equal(keywords[i].word, word)) {
            value->TOKEN_BASIC_TYPE = keywords[i].basic;
            return keywords[i].token;
        }
    }
    value->TOKEN_IDENTIFIER = d_keep(compiler->arena, g_strdup(word));
    return g_hash_table_contains(compiler->typedefs, word) ? TOKEN_TYPE_NAME : TOKEN_IDENTIFIER;
}

/* `int*p` looks like a description too. */
static bool begins_declaration(struct d_compiler *compiler, const char *text)
{
    YYSTYPE unused;
    g_autofree char *word = g_strndup(text, strcspn(text, "*"));
    int token = strchr(text, ':') ? TOKEN_IDENTIFIER : word_token(compiler, word, &unused);
    return token != TOKEN_IDENTIFIER && token != TOKEN_RESERVED;
}

/* A slash ends a predicate if no operand follows it. */
static bool ends_predicate(const char *next)
{
    for (;;) {
        next += strspn(next, " \t\n\r\f\v");
        if (*next == '#')
            next += strcspn(next, "\n");
        else if (!strncmp(next, "/*", 2) && strstr(next + 2, "*/"))
            next = strstr(next + 2, "*/") + 2;
        else
            return strchr("{;/", *next);
    }
}
%}

WORD        [a-zA-Z_][0-9a-zA-Z_]*
DESCRIPTION [-$:a-zA-Z_.?*\\\[\]!\x80-\xff][-$:0-9a-zA-Z_.`?*\\\[\]!+~\x80-\xff]*

%%

<*>{
^[ \t]*#([^\n/]|"/"[^*/\n])* {
    if (!d_read_directive(COMPILER, &yyextra->location, yytext))
        return TOKEN_D_YYerror;
}
"/*"([^*]|"*"+[^*/])*"*"+"/" {
    for (int i = 0; i < yyleng; i++)
        yyextra->location.line += yytext[i] == '\n';
}
"/*"        FAIL("D_SYNTAX", "end-of-file encountered before matching */");
"//".*      |
[ \t\r\f\v] ;
\\?\n       yyextra->location.line++;
}

{DESCRIPTION} {
    if (!d_check_characters(COMPILER, *yylloc, yytext))
        return TOKEN_D_YYerror;
    if (!begins_declaration(COMPILER, yytext))
        GIVE(DESCRIPTION, d_node_new(COMPILER, (struct d_node){
            .location = *yylloc, .text = d_keep(COMPILER->arena, g_strdup(yytext))}));
    yyextra->next -= yyleng;
    yyless(0);
    yyextra->place = IN_DECLARATION;
    BEGIN(CODE);
}
"/" {
    yyextra->place = IN_PREDICATE;
    BEGIN(CODE);
    return TOKEN_BEGIN_PREDICATE;
}
"{" {
    yyextra->place = IN_BLOCK;
    yyextra->braces = 1;
    BEGIN(CODE);
    return '{';
}
[,;] return *yytext;

<CODE>{
"{" yyextra->braces++; return '{';
"}" {
    if (yyextra->braces && !--yyextra->braces && yyextra->place == IN_BLOCK)
        BEGIN(INITIAL);
    return '}';
}
";" {
    if (!yyextra->braces)
        BEGIN(INITIAL);
    return ';';
}
"/" {
    if (yyextra->place != IN_PREDICATE || !ends_predicate(yyextra->next))
        return '/';
    BEGIN(INITIAL);
    return TOKEN_END_PREDICATE;
}

{WORD}   return word_token(COMPILER, yytext, yylval);
@{WORD}? GIVE(AGGREGATION, d_keep(COMPILER->arena, g_strdup(yytext)));
{WORD}?`+{WORD} FAIL("D_IDENT_UNDEF", "failed to resolve %s: only a kernel can give its symbols", yytext);
"$"{1,2}([0-9]+|{WORD}) {
    struct d_node *node = d_read_macro(COMPILER, *yylloc, yytext);
    if (node && node->kind == NODE_NAME)
        return word_token(COMPILER, node->text, yylval);
    GIVE(CONSTANT, node);
}

([0-9]+"."[0-9]*|"."[0-9]+)([eE][-+]?[0-9]+)?[fFlL]? |
[0-9]+[eE][-+]?[0-9]+[fFlL]? FAIL("D_SYNTAX", "floating-point constants are not permitted");
[0-9][0-9a-zA-Z_]*   GIVE(CONSTANT, d_read_integer(COMPILER, *yylloc, yytext));
'([^'\\\n]|\\.)*'    GIVE(CONSTANT, d_read_character(COMPILER, *yylloc, yytext));
\"([^"\\\n]|\\.|\\\n)*\" {
    for (int i = 0; i < yyleng; i++)
        yyextra->location.line += yytext[i] == '\n';
    GIVE(STRING, d_read_string(COMPILER, *yylloc, yytext));
}
\"[^"\n]* {
    d_check_characters(COMPILER, *yylloc, yytext); /* a curly quote may be meant to end it */
    FAIL("D_STR_NL", "newline encountered in string literal");
}
'   FAIL("D_CHR_NL", "newline encountered in character constant");

"++"  OPERATOR(STEP, ADD);
"--"  OPERATOR(STEP, SUBTRACT);
"+="  OPERATOR(ASSIGN, ADD);
"-="  OPERATOR(ASSIGN, SUBTRACT);
"*="  OPERATOR(ASSIGN, MULTIPLY);
"/="  OPERATOR(ASSIGN, DIVIDE);
"%="  OPERATOR(ASSIGN, REMAINDER);
"&="  OPERATOR(ASSIGN, AND);
"|="  OPERATOR(ASSIGN, OR);
"^="  OPERATOR(ASSIGN, XOR);
"<<=" OPERATOR(ASSIGN, SHIFT_LEFT);
">>=" OPERATOR(ASSIGN, SHIFT_RIGHT);
"->"  return TOKEN_ARROW;
"..." return TOKEN_ELLIPSIS;
"||"  return TOKEN_LOGICAL_OR;
"^^"  return TOKEN_LOGICAL_XOR;
"&&"  return TOKEN_LOGICAL_AND;
"=="  return TOKEN_EQUAL;
"!="  return TOKEN_NOT_EQUAL;
"<="  return TOKEN_LESS_OR_EQUAL;
">="  return TOKEN_GREATER_OR_EQUAL;
"<<"  return TOKEN_SHIFT_LEFT;
">>"  return TOKEN_SHIFT_RIGHT;
[-+*%&|^~!<>=?:,.()\[\]] return *yytext;
}

<CODE>[\x80-\xff] {
    d_refuse_character(COMPILER, *yylloc, yyextra->next - 1);
    return TOKEN_D_YYerror;
}
<*>.       return TOKEN_RESERVED;
<*><<EOF>> *yylloc = yyextra->location; return TOKEN_YYEOF;

%%

/* If the text so far ends in a cast to a pointer, the name of its type. The caller frees it. */
static char *type_of_last_cast(const struct lexer *lexer)
{
    size_t length = MIN(lexer->next - lexer->text, 256);
    g_autofree char *end = g_strndup(lexer->next - length, length);
    g_auto(GStrv) parts = g_regex_split_simple("\\(\\s*([A-Za-z_]\\w*)\\s*\\*+\\s*\\)$", end, G_REGEX_RAW, 0);
    return g_strv_length(parts) > 1 ? g_strdup(parts[1]) : NULL;
}

void d_lexer_complain(void *scanner, struct d_location location)
{
    struct d_compiler *compiler = d_yyget_extra(scanner)->compiler;
    g_autofree char *start = g_strndup(d_yyget_text(scanner), 64);
    g_autofree char *token = g_strescape(start, "\"\\");
    g_autofree char *type = type_of_last_cast(d_yyget_extra(scanner));
    const char *foreign = d_yyget_text(scanner);
    while (*foreign && (uint8_t)*foreign < 0x80)
        foreign++;
    if (*foreign)
        d_refuse_character(compiler, location, foreign);
    else if (type)
        d_fail(compiler, location, "D_SYNTAX", "syntax error near \"%s\": %s is not a type that the "
               "script declares, and those of the kernel and the program cannot be named", token, type);
    else if (*token)
        d_fail(compiler, location, "D_SYNTAX", "syntax error near \"%s\"", token);
    else
        d_fail(compiler, location, "D_SYNTAX", "syntax error near end of input");
}

bool d_parse(struct d_compiler *compiler, const char *text, size_t length)
{
    struct lexer lexer = {.compiler = compiler, .text = text, .next = text, .location = {NULL, 1}};
    yyscan_t scanner;
    if (d_yylex_init_extra(&lexer, &scanner))
        g_error("out of memory");
    d_yy_scan_bytes(text, length, scanner);
    d_yyparse(scanner, compiler);
    d_yylex_destroy(scanner);
    return !compiler->error;
}
