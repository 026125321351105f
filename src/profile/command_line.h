/*
 * Command lines as a profile keeps them: quoted as for a shell, and without the secrets that people
 * pass in them. docs/privacy.md has the rules. The caller frees each result.
 */
#pragma once

/* The words, with *** for each value that may be a secret. */
char *command_line_masked(char *const *words);
/* The same for a line that is already one string, such as a compiler's record of its flags. */
char *command_line_masked_text(const char *text);

/*
 * The program, and those of its arguments that name a file. `root` and `directory` are where the
 * program's absolute and relative paths start.
 */
char *command_line_of_files(char *const *words, const char *root, const char *directory);

/* The name of the program in a line that a profile holds, without its folder. */
char *command_line_program(const char *line);
