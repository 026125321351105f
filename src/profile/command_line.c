/*
 * Secrets are recognised by their place, and never by their looks: after NAME=, after an option or
 * a key with a telling name, and in the user part of a URL. When in doubt a value is masked, since
 * that costs a reader little.
 *
 * A word is first judged as a whole, where a value runs to its end. What is left is then searched
 * as text, because one word can be a script for `sh -c`, a URL, a header or a piece of JSON.
 */
#include "profile/command_line.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#define MASK     "***"
#define MAX_TEXT 4096 /* bytes of one word; some patterns take time that grows as its square */

/* A name that holds one of these words. The short ones must stand alone, unlike in "author". */
#define TELLING                                                                                    \
    "(?:pass(?:word|wd|phrase|code)|token|secret|key|credential|cookie|signature|authorization|"   \
    "bearer|(?<![a-z])(?:pwd?|auth|sig|creds?|pin)(?![a-z])|pass(?![a-z]))"
#define SECRET_NAME "(?=[\\w.-]*?" TELLING ")[\\w.-]++"
#define NAME_START  "(?<![\\w.-])"
/* One word of a shell. A quote that is never closed runs to the end. */
#define VALUE "(?:\"(?:[^\"\\\\]|\\\\.)*+\"?|'[^']*+'?|\\\\.|[^\\s;&|\"'\\\\]++)++"

/* In each pattern, what follows \K is masked. */
static const char *const text_patterns[] = {
    /* https://user:password@host, and user:password@tcp(host) */
    "://\\K[^\\s/]+(?=@)",
    "://\\K[^\\s/:@]*+:(?!\\d++(?:[/?\\s]|$))[^\\s@]++(?=@)",
    NAME_START "[\\w.-]++:(?!//)\\K[^\\s/]+(?=@[\\w.\\[-])",
    /* Authorization: Bearer value */
    NAME_START "(?:[\\w-]*authorization|cookie):\\s*+\\K[^\"'\\n]++",
    /* --token=value, ?key=value, password = "value", "secret": "value", X-Api-Key: value */
    NAME_START SECRET_NAME "(?:\\\\?[\"'])?\\s*+(?:=>?|:(?![/:]))\\s*+\\K" VALUE,
    /* --token value */
    "(?<!\\S)(?=-)(?!--?no-)" SECRET_NAME "\\s++(?!--)\\K" VALUE,
    /* curl -u user:password */
    "(?<!\\S)(?:-u\\s*+|--(?:proxy-)?user[\\s=]++)[^\\s:]*+:\\K" VALUE,
    /* NAME=value, also in the query of a URL */
    "(?<![^\\s;&|?(\"'`=])[a-z_]\\w*+=(?!=)\\K" VALUE,
};

/* These match a whole word, in which spaces and quotes are part of the value. */
enum word_pattern {
    ASSIGNMENT,
    SECRET_OPTION_WITH_VALUE,
    SECRET_OPTION,
    USER_OPTION,
    SCRIPT_OPTION,
    WORD_PATTERNS
};

static const char *const word_patterns[WORD_PATTERNS] = {
    [ASSIGNMENT] = "^(?:-[\\w.-]++=)?[a-z_]\\w*+=\\K.+",
    [SECRET_OPTION_WITH_VALUE] = "^" SECRET_NAME "=\\K.+",
    [SECRET_OPTION] = "^(?=-)(?!--?no-)" SECRET_NAME "$",
    [USER_OPTION] = "^(?:-u|--(?:proxy-)?user)$",
    [SCRIPT_OPTION] = "^-[elux]*c$",
};

/* The one-letter options by which well-known programs take a password. */
static const struct {
    const char *program; /* the start of its name */
    const char *option;
    bool takes_next_word;
} password_options[] = {
    {"mysql", "-p", false},  {"mariadb", "-p", false},     {"7z", "-p", false},
    {"sshpass", "-p", true}, {"mongo", "-p", true},        {"redis-", "-a", true},
    {"ldap", "-w", true},    {"zip", "-P", true},          {"unzip", "-P", true},
    {"openssl", "-k", true}, {"openssl", "-passin", true}, {"openssl", "-passout", true},
};

struct patterns {
    GRegex *text[G_N_ELEMENTS(text_patterns)], *word[WORD_PATTERNS];
};

static GRegex *compile(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
}

static const struct patterns *patterns(void)
{
    static struct patterns compiled;
    static size_t done;
    if (g_once_init_enter(&done)) {
        for (size_t i = 0; i < G_N_ELEMENTS(text_patterns); i++)
            compiled.text[i] = compile(text_patterns[i]);
        for (size_t i = 0; i < WORD_PATTERNS; i++)
            compiled.word[i] = compile(word_patterns[i]);
        g_once_init_leave(&done, 1);
    }
    return &compiled;
}

static bool is(enum word_pattern pattern, const char *word)
{
    return g_regex_match(patterns()->word[pattern], word, 0, NULL);
}

/* A text that is too much for the matcher is masked whole. */
static char *mask_matches(const GRegex *pattern, const char *text)
{
    return g_regex_replace_literal(pattern, text, -1, 0, MASK, 0, NULL) ?: g_strdup(MASK);
}

/* The cut is at a space, since half of a URL would no longer show where its password ends. */
static char *shortened(const char *text)
{
    if (strnlen(text, MAX_TEXT + 1) <= MAX_TEXT)
        return g_strdup(text);
    const char *space = memrchr(text, ' ', MAX_TEXT);
    return g_strdup_printf("%.*s" MASK, space ? (int)(space + 1 - text) : 0, text);
}

char *command_line_masked_text(const char *text)
{
    char *masked = shortened(text);
    for (size_t i = 0; i < G_N_ELEMENTS(text_patterns); i++) {
        g_autofree char *before = masked;
        masked = mask_matches(patterns()->text[i], before);
    }
    return masked;
}

static char *mask_word(const char *before, const char *word)
{
    if (is(SECRET_OPTION, before) && !g_str_has_prefix(word, "--"))
        return g_strdup(MASK);
    if (is(USER_OPTION, before) && strchr(word, ':'))
        return g_strdup_printf("%.*s:" MASK, (int)strcspn(word, ":"), word);
    if (is(SECRET_OPTION_WITH_VALUE, word))
        return mask_matches(patterns()->word[SECRET_OPTION_WITH_VALUE], word);
    /* A script that starts with an assignment goes on after it. */
    if (is(ASSIGNMENT, word) && !is(SCRIPT_OPTION, before))
        return mask_matches(patterns()->word[ASSIGNMENT], word);
    return command_line_masked_text(word);
}

/* The program may follow a wrapper such as sudo, so any word can name it. */
static void mask_password_options(char *const *words, char **masked)
{
    for (size_t i = 0; i < G_N_ELEMENTS(password_options); i++) {
        const char *option = password_options[i].option;
        bool named = false;
        for (size_t at = 0; words[at]; at++) {
            bool joined = g_str_has_prefix(words[at], option) && !g_str_equal(words[at], option);
            bool follows =
                at && password_options[i].takes_next_word && g_str_equal(words[at - 1], option);
            if (named && (joined || follows)) {
                g_free(masked[at]);
                masked[at] = g_strconcat(follows ? "" : option, MASK, NULL);
            }
            named |= g_str_has_prefix(basename(words[at]), password_options[i].program);
        }
    }
}

static GStrv mask_words(char *const *words)
{
    GStrv masked = g_new0(char *, g_strv_length((char **)words) + 1);
    for (size_t i = 0; words[i]; i++)
        masked[i] = mask_word(i ? words[i - 1] : "", words[i]);
    mask_password_options(words, masked);
    return masked;
}

/* `original` decides, so that a mask alone does not bring quotes. */
static void append_quoted(GString *line, const char *word, const char *original)
{
    static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "%+,-./:=@_";
    g_autofree char *rest = g_strdup(word);
    if (!g_str_equal(word, original))
        g_strdelimit(rest, MASK, '_');
    bool bare = *rest && !rest[strspn(rest, plain)];
    g_autofree char *quoted = bare ? g_strdup(word) : g_shell_quote(word);
    g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
}

char *command_line_masked(char *const *words)
{
    g_auto(GStrv) masked = mask_words(words);
    GString *line = g_string_new(NULL);
    for (size_t i = 0; words[i]; i++)
        append_quoted(line, masked[i], words[i]);
    return g_string_free(line, FALSE);
}

static bool names_file(const char *word, const char *root, const char *directory)
{
    g_autofree char *path = g_build_filename(*word == '/' ? root : directory, word, NULL);
    struct stat status;
    return *word && fstatat(AT_FDCWD, path, &status, AT_NO_AUTOMOUNT) == 0;
}

char *command_line_of_files(char *const *words, const char *root, const char *directory)
{
    GString *line = g_string_new(NULL);
    if (!words[0])
        return g_string_free(line, FALSE);
    /* A process that has set its title has all of its arguments in the first word. */
    g_autofree char *first = names_file(words[0], root, directory)
                                 ? g_strdup(words[0])
                                 : g_strndup(words[0], strcspn(words[0], " "));
    g_autofree char *program = command_line_masked_text(first);
    append_quoted(line, program, first);

    /* A password may happen to be the name of a file. */
    g_auto(GStrv) masked = mask_words(words);
    for (size_t i = 1; words[i]; i++)
        if (g_str_equal(masked[i], words[i]) && names_file(words[i], root, directory))
            append_quoted(line, words[i], words[i]);
    return g_string_free(line, FALSE);
}

char *command_line_program(const char *line)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, NULL))
        return g_strdup("");
    char **word = words;
    if (g_str_equal(basename(*word), "env")) {
        do
            word++;
        while (*word && (strchr(*word, '=') || g_str_equal(*word, "-i")));
        word = *word && **word != '-' ? word : words;
    }
    /* A command of one word may be a title that the process set, with arguments in it. */
    const char *end = words[1] ? NULL : strstr(*word, ": ") ?: strstr(*word, " -");
    g_autofree char *path = end ? g_strndup(*word, end - *word) : g_strdup(*word);
    return command_line_masked_text(basename(path));
}
