"""The D language and dtrace's command line, with no target: BEGIN, END and tick."""
import json
import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import CALLTIME, ROOT, calltime, run

pytestmark = pytest.mark.sanitized


def dtrace(*arguments, **options):
    return calltime("dtrace", *arguments, **options)


def script(text, *arguments, flags="-qs", **options):
    Path("t.d").write_bytes(text if isinstance(text, bytes) else text.encode())
    return dtrace(flags, "t.d", *arguments, **options)


def begin(statements, *arguments, **options):
    return script(f"BEGIN {{ {statements} }} BEGIN {{ exit(0); }}", *arguments, **options)


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "d").glob("*.d")), ids=lambda p: p.stem)
@pytest.mark.parametrize("options", [[], ["-xinterpret"]], ids=["native", "interpreted"])
def test_script_prints_what_its_last_comment_says(path, options):
    expected = path.read_text().split("/* expect:\n")[1].removesuffix("*/\n")
    result = dtrace("-qs", path, *options, env={**os.environ, "TZ": "UTC"})
    assert re.sub(r" +\n", "\n", result.stdout).rstrip("\n") == expected.rstrip("\n")
    assert result.stderr == ""


def test_default_layout_to_the_byte():
    result = dtrace("-n", 'BEGIN { trace((char)1); trace((short)2); trace(3); trace(4LL); '
                    'trace("s"); } BEGIN { @["k"] = quantize(1); x = 1 } BEGIN {} '
                    'BEGIN { exit(7) }', status=7)
    line = f"CPU      1 {':BEGIN':>32} "
    assert re.sub(r"(?m)^[ \d]{3}(?=      1 )", "CPU", result.stdout) == (
        "CPU     ID                    FUNCTION:NAME\n"
        f"{line}   1     2        3                4  {'s':<33}\n{line}\n{line}\n"
        f"\n  {'k':<50}\n"
        "           value  ------------- Distribution ------------- count    \n"
        f"               0 |{'':40} 0        \n"
        f"               1 |{'@' * 40} 1        \n"
        f"               2 |{'':40} 0        \n\n")
    assert result.stderr == "dtrace: description 'BEGIN ' matched 4 probes\n"


def test_random_arithmetic_agrees_with_python():
    generator = random.Random(7)

    def wrap(value):
        return (value + 2**63) % 2**64 - 2**63

    def expression(depth):
        if not depth:
            value = generator.choice([1, -1, 3, 63, 2**31, -2**40, 2**62 + 5])
            return generator.choice([f"({value}LL)", f"({value}LL + arg0)"]), value
        (left, a), (right, b) = expression(depth - 1), expression(generator.randrange(depth))
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else None
        results = {"+": a + b, "-": a - b, "*": a * b, "&": a & b, "|": a | b, "^": a ^ b,
                   "<": a < b, ">=": a >= b, ">>": a >> (b & 63), "<<": a << (b & 63),
                   **({"/": quotient, "%": a - b * quotient} if b else {})}
        operator = generator.choice(list(results))
        return f"((long long)({left} {operator} {right}))", wrap(results[operator])

    cases = [expression(4) for _ in range(300)]
    result = begin("".join(f'printf("%d\\n", {text});' for text, _ in cases))
    assert [int(line) for line in result.stdout.split()] == [value for _, value in cases]


def test_machine_code_agrees_with_the_interpreter():
    generator = random.Random(11)
    constants = ["0", "1", "-1", "7", "127", "128", "200", "0x80000000", "-0x7fffffffffLL", "~0ULL"]
    operators = "+ - * / % & | ^ << >> < <= > >= == != && || ^^".split()

    def place(depth):
        return generator.choice(["g", "u", "self->t", "this->c", f"self->a[{value(depth)}]",
                                 f"table[{value(depth)}]"])

    def value(depth):
        if depth <= 0:
            constant = generator.choice(constants)
            return generator.choice([f"({constant} + arg0)", "g", "u", "self->t"])
        depth -= generator.randint(1, 2)
        return generator.choice([
            lambda: f"({value(depth)} {generator.choice(operators)} {value(depth)})",
            lambda: f"({generator.choice(['!', '-', '~', '(char)', '(uint16_t)'])}{value(depth)})",
            lambda: f"({value(depth)} ? {value(depth)} : {value(depth)})",
            lambda: f"({place(depth)} {generator.choice(['=', '+=', '^='])} {value(depth)})",
            lambda: f"({place(depth)}{generator.choice(['', '++', '--'])})"])()

    text = ("int64_t g, table[long]; uint64_t u; self int64_t t, a[long]; this int64_t c;"
            'ERROR { printf("fault %d %d %d\\n", arg1, arg2, arg3); }' +
            "".join(f'BEGIN /{value(2)} || g & 1/ {{ printf("%d\\n", {value(5)}); }}'
                    for _ in range(300)) + "BEGIN { exit(0); }")
    compiled, interpreted = script(text), script(text, "-xinterpret")
    assert (compiled.stdout, compiled.stderr) == (interpreted.stdout, interpreted.stderr)
    assert "fault" in compiled.stdout and len(set(compiled.stdout.splitlines())) > 30


def test_script_too_large_for_machine_code_is_interpreted():
    assert begin("x = 0;" + "x += 3;" * 30_000 + "trace(x);").stdout == "90000\n"


def test_json_agrees_with_python_and_never_takes_a_cut_text_for_a_value():
    generator = random.Random(7)

    def value(depth):
        if not depth:
            return generator.choice([1024, -2.5e30, True, None, "", 'a"]}\\', "é,"])
        items = [value(generator.randrange(depth)) for _ in range(generator.randint(1, 3))]
        return generator.choice([items, {"k" * (n + 1): item for n, item in enumerate(items)}])

    statements, expected = [], []
    for _ in range(200):
        part = value(3)
        text, path = json.dumps(part, separators=generator.choice([(",", ":"), (" , ", " : ")])), []
        while isinstance(part, (list, dict)):
            path.append(generator.choice(list(part if type(part) is dict else range(len(part)))))
            part = part[path[-1]]
        selector, wanted = ".".join(map(str, path)), json.dumps(part)
        for source in (text, text[:generator.randrange(len(text))]):
            statements.append(f'this->v = (char *)json({json.dumps(source)}, "{selector}");'
                              'printf("%s\\n", this->v ? stringof(this->v) : "cut");')
        expected.append(wanted[1:-1] if isinstance(part, str) else wanted)
    lines = begin("".join(statements), "-x", "strsize=1k").stdout.splitlines()[:-1]
    assert lines[::2] == expected
    assert all(line in (whole, "cut") for line, whole in zip(lines[1::2], expected))


REFUSALS = [
    ("BEGIN { x = ; }", "D_SYNTAX", 'syntax error near ";"'),
    ("BEGIN { x = 1", "D_SYNTAX", "near end of input"),
    ("BEGIN { while (1) ; }", "D_SYNTAX", 'near "while"'),
    ("BEGIN /1/", "D_SYNTAX", "expected actions"),
    ("/* open", "D_SYNTAX", "before matching */"),
    ("BEGIN { x = 1.5; }", "D_SYNTAX", "floating-point"),
    ("BEGIN { x = 09; }", "D_INT_DIGIT", "invalid digit"),
    ("BEGIN { x = 99999999999999999999; }", "D_INT_OFLOW", "cannot be represented"),
    ('BEGIN { x = "a; }', "D_STR_NL", "string literal"),
    ("BEGIN { x = y; }", "D_IDENT_UNDEF", "failed to resolve y: Unknown variable name"),
    ("BEGIN { x = self->y; }", "D_VAR_UNDEF", "self->y has not yet been declared or assigned"),
    ("BEGIN { x = `maxusers; }", "D_IDENT_UNDEF", "only a kernel"),
    ("BEGIN { stack(); }", "D_FUNC_UNDEF", "needs a kernel"),
    ("BEGIN { nothing(); }", "D_FUNC_UNDEF", "undefined function name: nothing"),
    ('BEGIN { x = 1; x = "s"; }', "D_OP_INCOMPAT", '"int" = "string"'),
    ('BEGIN { x = "s" == 1; }', "D_OP_INCOMPAT", '"string" == "int"'),
    ("BEGIN { x = 1 / 0; }", "D_DIV_ZERO", "division by zero"),
    ("BEGIN { pid = 1; }", "D_OP_WRITE", "writable variable"),
    ('BEGIN /"s"/ {}', "D_PRED_SCALAR", "scalar type"),
    ("BEGIN { x = *1; }", "D_DEREF_NONPTR", "non-pointer"),
    ("BEGIN { x = 1; p = &x; }", "D_ADDROF_VAR", "cannot take address"),
    ("BEGIN { x = curpsinfo->none; }", "D_TYPE_MEMBER", "none is not a member"),
    ("BEGIN { x = (psinfo_t)1; }", "D_CAST_INVAL", "invalid cast"),
    ("BEGIN { x = xlate <psinfo_t> (1); }", "D_XLATE_NONE", "cannot translate"),
    ("BEGIN { a[1] = 1; a[1, 2] = 1; }", "D_PROTO_LEN", "2 keys passed, 1 expected"),
    ('BEGIN { a[1] = 1; a["s"] = 1; }', "D_PROTO_ARG", "key #1 is incompatible"),
    ("BEGIN { this->a[1] = 1; }", "D_ARR_LOCAL", "local variables"),
    ("int a[2]; BEGIN { a[2] = 1; }", "D_ARR_BOUNDS", "max is 1"),
    ("int a; string a; BEGIN {}", "D_DECL_IDRED", "identifier redeclared: a"),
    ("struct s { struct s inner; }; BEGIN {}", "D_DECL_INCOMPLETE", "incomplete type"),
    ("struct s { char c : 9; }; BEGIN {}", "D_DECL_BFSIZE", "bit-field"),
    ("short long x; BEGIN {}", "D_DECL_COMBO", "invalid type combination"),
    ("BEGIN { strlen(1); }", "D_PROTO_ARG", "argument #1 is incompatible"),
    ("BEGIN { exit(); }", "D_PROTO_LEN", "0 args passed, 1 expected"),
    ('BEGIN { arg0 ? printf("a") : 1; }', "D_OP_ACT", "is an action"),
    ('BEGIN { printf("%d"); }', "D_PRINTF_ARG_PROTO", "missing a corresponding value"),
    ('BEGIN { printf("%d", 1, 2); }', "D_PRINTF_ARG_EXTRA", "only 2 arguments"),
    ('BEGIN { printf("%s", 1); }', "D_PRINTF_ARG_TYPE", "conversion #1 (%s)"),
    ('BEGIN { printf("%n", 1); }', "D_SYNTAX", "is undefined"),
    ('BEGIN { printf("%@d"); }', "D_PRINTF_AGG_CONV", "requires an aggregation"),
    ("BEGIN { printf(execname); }", "D_PRINTF_ARG_FMT", "string constant"),
    ("BEGIN { @a = 1; }", "D_AGG_FUNC", "aggregating function"),
    ("BEGIN { @a = count(); @a = sum(1); }", "D_AGG_REDEF", "aggregation redefined"),
    ("BEGIN { @a = count(); x = @a; }", "D_OP_DYN", "@a can only"),
    ("BEGIN { printa(@a); }", "D_PRINTA_AGGBAD", "undefined aggregation: @a"),
    ('BEGIN { @a[1] = count(); @b["s"] = count(); printa(@a, @b); }', "D_PRINTA_AGGPROTO",
     "matching key signatures"),
    ("BEGIN { @a = lquantize(1, 5, 5); }", "D_LQUANT_MISMATCH", "less than limit"),
    ("BEGIN { @a = llquantize(1, 10, 0, 6, 15); }", "D_LLQUANT_FACTOREVEN", "evenly divide"),
    ("BEGIN { trace(1); speculate(1); }", "D_SPEC_DREC", "may not follow"),
    ("BEGIN { speculate(1); @a = count(); }", "D_AGG_SPEC", "may not follow"),
    ("BEGIN { trace($1); }", "D_MACRO_UNDEF", "macro argument $1 is not defined"),
    ("#pragma D option nothing\nBEGIN {}", "D_PRAGMA_OPTSET", "Invalid option name"),
    ("#define A 1\nBEGIN {}", "D_PRAGCTL_INVAL", "invalid control directive: #define"),
    ("a:b:c:d:e {}", "D_PDESC_INVAL", "Overspecified"),
    ("nothing {}", "D_PDESC_ZERO", "probe description :::nothing does not match any probes"),
    ("tick-5001 {}", "D_PDESC_ZERO", "at most 5000 Hz"),
    ("io:::start {}", "D_PDESC_ZERO", "only a kernel can give the io provider"),
    ("syscall::open:entry {}", "D_PDESC_ZERO", "give a process with -c or -p"),
    ("pid$target:::entry {}", "D_PDESC_ZERO", "-c or -p"),
    ("BEGIN { x = " + "(" * 100000 + "1; }", "D_NESTING", "nested more than"),
    ("BEGIN { x = " + "arg0 + " * 100000 + "1; }", "D_NESTING", "nested more than"),
    ("BEGIN { x = " + "arg0 + (" * 60 + "1" + ")" * 60 + "; }", "D_NOREG", "too complex"),
    ("int " + "*" * 100 + "p; BEGIN {}", "D_DECL_DEPTH", "nested more than"),
    ("char big[1 << 21]; BEGIN { big[0] = 1; }", "D_DECL_ARRBIG", "larger than"),
    ("inline int i0 = arg0;" + "".join(f"inline int i{n + 1} = i{n} + i{n};" for n in range(60))
     + "BEGIN { trace(i60); }", "D_PROG_SIZE", "too large"),
    ("int f(void v);", "D_DECL_PROTO_NAME", "may not have a name"),
    ("int f(int, void);", "D_DECL_PROTO_VOID", "sole parameter"),
    ("int f(int a[int]);", "D_DECL_PROTO_TYPE", "associative array"),
    ("int f(static int);", "D_DECL_PARMCLASS", "storage class"),
    ("int a[...];", "D_DECL_PROTO_VARARGS", "variable-length"),
    ("extern int;", "D_DECL_USELESS", "useless declaration"),
    ("#pragma D attributes Stable\n", "D_PRAGMA_MALFORM", "<attributes> <ident>"),
    ("#pragma D attributes Stable/Wobbly x\n", "D_PRAGMA_INVAL", "invalid attributes"),
    ("#pragma D binding 1.x x\n", "D_PRAGMA_INVAL", "invalid version"),
    ('#pragma D binding "1.0" x\nBEGIN {}', "D_PRAGMA_UNUSED", "named x"),
    ("#pragma D depends_on weather fine\n", "D_PRAGMA_INVAL", "invalid class weather"),
    ("#pragma D option encoding=ebcdic\n", "D_PRAGMA_OPTSET", "Invalid value"),
    ("BEGIN { p = alloca(8) + 1; }", "D_OP_INCOMPAT", '"void *" + "int"'),
    ("void *p; BEGIN { p++; }", "D_OP_VFPTR", "known size"),
    ("struct { int x; } s; BEGIN { p = &s; }", "D_ADDROF_VAR", "cannot take address"),
    ("BEGIN { p = &@a; }", "D_ADDROF_VAR", "an aggregation"),
    ("int a[2], b[2]; BEGIN { a = b; }", "D_OP_ARRFUN", '"int [2]"'),
    ("BEGIN { print(ustack()); }", "D_PRINT_DYN", "of type stack"),
    ("BEGIN { commit(1); commit(2); }", "D_COMM_COMM", "may not follow"),
    ("BEGIN { speculate(1); copyout(0, 0, 0); }", "D_ACT_SPEC", "may not follow"),
    ("BEGIN { trace(\u201chi\u201d); }", "D_SYNTAX", 'a curly quote (U+201C): type "'),
    ('BEGIN { trace("hi\u201d); }', "D_SYNTAX", "a curly quote (U+201D)"),
    ("BEGIN {\u00a0}", "D_SYNTAX", "a no-break space (U+00A0)"),
    ("BEGIN\u00a0{}", "D_SYNTAX", "a no-break space (U+00A0)"),
    ("#pragma D\u00a0option quiet\n", "D_SYNTAX", "a no-break space (U+00A0)"),
    ("BEGIN { \u00e9 = 1; }", "D_SYNTAX", 'near "\u00e9" (U+00E9)'),
    ("io:::start { @a[curthread] = count(); } END { printa(@a); }", "D_PDESC_ZERO",
     "io:::start does not match any probes: only a kernel"),
    ("BEGIN \u0416 {}", "D_SYNTAX", 'near "\u0416" (U+0416)'),
    ("sysinfo:::xcalls {}", "D_PDESC_ZERO", "the sysinfo provider, but for readch, writech"),
    ("BEGIN { trace((vnode_t *)arg0); }", "D_SYNTAX", "vnode_t is not a type"),
    ("BEGIN { \0 }", "D_SYNTAX", "NUL byte"),
]


@pytest.mark.parametrize("text, tag, cause", REFUSALS, ids=[tag for _, tag, _ in REFUSALS])
def test_invalid_script_is_refused_with_line_and_cause(text, tag, cause):
    result = script("/* two lines\n   before it */\n" + text, "-xerrtags", status=1)
    assert result.stderr.startswith(f"dtrace: failed to compile script t.d: [{tag}] line 3: ")
    assert cause in result.stderr and result.stderr.count("\n") == 1
    assert result.stdout == ""


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "no probes specified"),
    (["-y"], 2, "illegal option -- y"),
    (["-n"], 2, "option requires an argument -- n"),
    (["-s", "missing.d"], 1, "failed to open missing.d: No such file or directory"),
    (["-s", "/dev/zero"], 1, "script is larger than 4 MiB"),
    (["-s", "/dev/null"], 1, "empty D program"),
    (["-n", "BEGIN {", ], 1, "invalid probe specifier BEGIN {: line 1: syntax error"),
    (["-n", "BEGIN {}", "extra"], 1, "extraneous argument 'extra' ($1 is not referenced)"),
    (["-x", "strsize=big", "-n", "BEGIN"], 1, "failed to set -x strsize=big: Invalid value"),
    (["-p", "me", "-n", "BEGIN"], 1, "invalid pid: me"),
    (["-o", "no/file", "-n", "BEGIN"], 1, "failed to open output file 'no/file'"),
    (["-qo", "/dev/full", "-n", "BEGIN { exit(0) }"], 1, "No space left on device"),
    (["-n", 'BEGIN { system("touch made") }'], 1, "Destructive actions not allowed"),
])
def test_bad_usage(arguments, status, message):
    result = dtrace(*arguments, status=status)
    assert result.stderr.startswith("dtrace: ") and message in result.stderr.splitlines()[0]
    assert not Path("made").exists()


@pytest.mark.parametrize("statement, fault, kind, value", [
    ("x = 1 / arg0", "divide-by-zero", 4, 0),
    ("x = *(int *)16", "invalid address (0x10)", 1, 16),
    ("*(int *)24 = 1", "invalid address (0x18)", 1, 24),
    ("x = strlen(copyinstr(8))", "invalid address (0x8)", 1, 8),
    ('self->s = "a"; self->s = 0; trace(self->s)', "invalid address (0x0)", 1, 0),
    ("p = alloca(-1)", "out of scratch space", 5, 0),
    ("commit(99)", "illegal operation", 3, 0),
])
def test_fault_fires_error_and_discards_only_its_record(statement, fault, kind, value):
    lost = "" if "commit" in statement else 'printf("lost");'
    result = script(f"""BEGIN {{ n = 1; {lost} {statement}; n = 2; }}
        ERROR {{ printf("%d %d %d ", arg1, arg4, arg5); }}
        BEGIN {{ printf("%d", n); exit(0); }}""")
    assert result.stdout == f"1 {kind} {value} 1\n"
    assert re.fullmatch(r"dtrace: error on enabled probe ID 1 \(ID 1: dtrace:::BEGIN\): "
                        + re.escape(fault) + r" in action #\d at DIF offset \d+\n", result.stderr)


def test_stores_stay_within_the_scripts_own_memory():
    result = script("""int a[2]; BEGIN { a[arg0 + 2] = 1; }
        BEGIN { p = (char *)alloca(8); p[64] = 1; }
        BEGIN { p = (char *)"constant"; *p = 1; }
        BEGIN /1 % arg0/ {} ERROR { x = 1 / arg0; } BEGIN { exit(0); }""")
    assert result.stderr.count("invalid address") == 3
    assert result.stderr.count("divide-by-zero in predicate") == 1
    assert result.stderr.count("dtrace:::ERROR") == 4


@pytest.mark.parametrize("option, text, message", [
    ("bufsize=64", 'BEGIN { printf("%s", "' + "x" * 100 + '"); }', "1 drop"),
    ("aggsize=64", "BEGIN { @[1] = count(); @[2] = count(); @[3] = count(); }",
     "2 aggregation drops"),
    ("dynvarsize=48", "BEGIN { a[1] = 1; a[2] = 2; }", "1 dynamic variable drop"),
    ("specsize=8", "BEGIN { speculate(speculation()); trace(1); }", "1 speculative drop"),
    ("nspec=1", "BEGIN { a = speculation(); b = speculation(); }",
     "1 failed speculation (no speculative buffer available)"),
])
def test_each_kind_of_loss_is_counted(option, text, message):
    assert script(text + "BEGIN { exit(0); }", "-x", option).stderr == f"dtrace: {message}\n"


def test_freed_elements_are_used_again():
    churn = "".join(f"a[{n}] = 1; a[{n}] = 0;" for n in range(500))
    assert begin(churn, "-x", "dynvarsize=512").stderr == ""


def test_macro_arguments():
    result = script('#pragma D option defaultargs\n$3 { $2 = $1; printf("%d %s %s %d [%s] %s", '
                    'name, $$1, $$2, $4, $$5, $$0); exit(0); }', "--", "-0x10", "name", "BEGIN")
    assert result.stdout == "-16 -0x10 name 0 [] t.d\n"


def test_macro_argument_that_is_no_integer_or_name_is_a_string():
    result = begin('printf("%s %s %s %s", $0, $1, $2, $3);', "/a b", '"quoted"', "10ms")
    assert result.stdout == "t.d /a b quoted 10ms\n"


def test_rate_past_the_limit_is_named_under_zdefs():
    result = script("tick-5001 {} BEGIN { exit(0); }", flags="-qZs")
    assert result.stderr.startswith("dtrace: skipping tick-5001: ") and "5000 Hz" in result.stderr


def test_noerror_silences_faults():
    assert begin("x = 1 / arg0;", "-x", "noerror").stderr == ""


def test_preprocessor():
    Path("include").mkdir()
    Path("include/limit.h").write_text("#define LIMIT (BASE + 1)\n")
    text = ('#!/usr/sbin/dtrace -Cs\n#include <limit.h>\n#include <stdlib.h>\n#include <time.h>\n'
            '#pragma D option quiet\nBEGIN { printf("%d %d", LIMIT, sizeof(struct tm)); exit(0); }')
    assert script(text, "-DBASE=4", "-I", "include", flags="-Cs").stdout == "5 56\n"
    assert "line 6: failed to resolve BASE" in script(text, "-Iinclude", flags="-Cs",
                                                      status=1).stderr


@pytest.mark.parametrize("flags", ["-s", "-Cs"])
def test_script_as_windows_saves_it(flags):
    text = ('\ufeff#!/usr/sbin/dtrace -s\n#pragma D option quiet /* a\ncomment */\nBEGIN\n/1/\n'
            '{\n  trace("é");\n  exit(0);\n}\n')
    assert script(text.replace("\n", "\r\n"), flags=flags).stdout == "é\n"


def test_script_in_utf16():
    assert script('BEGIN { trace("é"); exit(0); }\r\n'.encode("utf-16")).stdout == "é\n"


def test_terminal_gets_the_scripts_own_control_sequences_and_no_others():
    text = r"""BEGIN { red = "\033[31m"; this->s = (char *)alloca(8);
        this->s[0] = 27; this->s[1] = 'c'; this->s[2] = 0xc2; this->s[3] = 0x9b; this->s[4] = 9;
        printf("%s|%s", strjoin(red, "x"), stringof(this->s)); exit(0); }"""
    leader, follower = os.openpty()
    with os.fdopen(leader, "rb", buffering=0) as terminal:
        subprocess.run([CALLTIME, "dtrace", "-qn", text], stdout=follower, check=True)
        assert terminal.readline() == b"\033[31mx|\\x1bc\\xc2\\x9b\t\r\n"
    os.close(follower)
    piped = subprocess.run([CALLTIME, "dtrace", "-qn", text], capture_output=True, check=True)
    assert piped.stdout == b"\033[31mx|\033c\xc2\x9b\t\n"


@pytest.mark.parametrize("text, name", [
    ("io:::start { @a[curthread] = count(); } END { printa(@a); }", "@a"),
    ("io:::start { if (1) self->t = curthread; } END { trace(self->t); }", "self->t")])
def test_error_names_the_skipped_clause_that_causes_it(text, name):
    message = script(text, flags="-qZs", status=1).stderr
    assert name in message
    assert "(it is set in the clause for io:::start on line 1, but only a kernel" in message


def test_kernel_provider_is_skipped_with_a_notice():
    result = script("""fbt:::entry /curthread/ { stack(); self->n = 1; stop(); } nothing {}
        BEGIN { printf("%d %s", self->n, cwd); exit(0); }""", flags="-qZs")
    assert result.stdout == f"0 {Path.cwd()}\n"
    assert result.stderr == ("dtrace: skipping fbt:::entry: "
                             "only a kernel can give the fbt provider\n")


def test_output_file_is_appended_to_and_destructive_actions_run():
    Path("out").write_text("old\n")
    begin('printf("a"); freopen("side%d", 1); printf("b"); freopen(""); printf("c"); '
          'system("echo %s > made", "yes");', "-wo", "out")
    assert [Path(name).read_text() for name in ("out", "side1", "made")] == [
        "old\nac\n", "b", "yes\n"]


def test_ticks_keep_their_rate_and_end_overrides_the_status():
    result = script("BEGIN { start = timestamp; } tick-5000hz { n++; } tick-100ms { exit(1); }"
                    'END { printf("%d %d", n, timestamp - start); exit(3); }', status=3)
    ticks, elapsed = map(int, result.stdout.split())
    assert ticks in (499, 500) and elapsed >= 100_000_000


def test_interrupt_runs_end():
    with subprocess.Popen([CALLTIME, "dtrace", "-qn", 'BEGIN { printf("up\\n"); } '
                           'END { printf("down"); }'], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "up\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "down\n"
    assert child.returncode == 0


def test_link_named_dtrace_lists_and_compiles():
    Path("dtrace").symlink_to(CALLTIME)
    assert run("./dtrace", "-l").stdout.splitlines()[:2] == [
        "   ID   PROVIDER            MODULE                          FUNCTION NAME",
        "    1     dtrace                                                     BEGIN"]
    checked = run("./dtrace", "-en", 'BEGIN { printf("ran"); }')
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, "", "")


def test_strings_of_every_short_length_and_alignment():
    text = "abcdefghijklmnopqrstuvwxyz"
    spans = [(start, length) for start in range(9) for length in range(18)]
    result = begin("".join(f'this->s = copyinstr((uintptr_t)"{text}" + {start}, {length}); '
                           'printf("%s.%d ", this->s, strlen(this->s));'
                           for start, length in spans))
    assert result.stdout.split() == [f"{text[start:start + length]}.{length}"
                                     for start, length in spans]


def test_thread_local_arrays_agree_on_both_sides_of_the_dense_keys():
    keys = [-1, 0, 1, 127, 128, 2**32, 2**32 + 1]
    arrays = [f"self->a{n}" for n in range(20)]
    cells = [f"{array}[{key}LL]" for array in arrays for key in keys]
    result = begin("".join(f"{cell} = {n}; {cell}++;" for n, cell in enumerate(cells))
                   + "".join(f'printf("%d ", {cell}); {cell} = 0; printf("%d ", {cell});'
                             for cell in cells))
    assert result.stdout.split() == [word for n in range(len(cells)) for word in (str(n + 1), "0")]


def test_constant_and_computed_strings_are_one_key():
    result = begin('@[probename] = count(); @["BEGIN"] = count(); @[toupper("begin")] = count();'
                   'a["BEGIN"] = 7; printf("%d", a[probename]);')
    assert result.stdout.split() == ["7", "BEGIN", "3"]
