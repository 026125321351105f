"""Writes C programs with random call graphs and control flow, which count their own calls."""
import random

PROLOGUE = """
#include <setjmp.h>
#include <stdio.h>

#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noinline, noclone, no_icf))
#endif
#define KEEP __asm__ volatile("")

typedef unsigned long word;
static volatile word sink;
static jmp_buf *escape;
word calls[COUNT];
"""


class Writer:
    """
    Callers do the counting, so that a function can be empty. `fuel` falls with each call, which
    bounds the recursion. No function ends by calling itself, which a compiler makes a loop of.
    """

    def __init__(self, seed, count):
        self.chance = random.Random(seed)
        self.count = count
        self.labels = 0
        self.current = 0

    def call(self, callee=None):
        callee = self.chance.randrange(self.count) if callee is None else callee
        return f"(calls[{callee}]++, f{callee}(x + {self.chance.randrange(9)}, fuel - 1))"

    def other(self):
        return (self.current + self.chance.randrange(1, self.count)) % self.count

    def block(self, depth):
        return " ".join(self.statement(depth + 1) for _ in range(self.chance.randint(1, 2)))

    def switch(self, depth):
        count = self.chance.randint(5, 8)
        cases = (f"case {i}: {self.statement(depth + 2)} {self.chance.choice(['break;', ''])}"
                 for i in range(count))
        return f"switch (x % {count + 1}) {{ {' '.join(cases)} }}"

    def computed_goto(self, depth):
        self.labels += 3
        names = [f"l{self.labels - i}" for i in range(3)]
        if self.chance.random() < 0.5:
            table = f"static void *const t[] = {{{', '.join('&&' + n for n in names)}}};"
            jump = "goto *t[x % 3];"
        else:
            differences = ", ".join(f"&&{n} - &&{names[0]}" for n in names)
            table = f"static const int t[] = {{{differences}}};"
            jump = f"goto *(&&{names[0]} + t[x % 3]);"
        return f"{{ {table} {jump} {' '.join(f'{n}: {self.statement(9)}' for n in names)} }}"

    def statement(self, depth):
        number = self.chance.randint(2, 7)
        simple = [
            lambda: f"x = x * {self.chance.getrandbits(20) | 1} + (x >> {number});",
            lambda: "sink += x;",
            lambda: f"if (fuel > 0) {{ x += {self.call()}; KEEP; }}",
            lambda: f"if (fuel > 0 && x % {number} == 0) return {self.call(self.other())};",
            lambda: "if (fuel > 0) { word i = x % COUNT; calls[i]++; x ^= table[i](x, fuel - 1); }",
            lambda: f"if (x % {number + 5} == 1) return {self.chance.choice(['x', '0', 'sink'])};",
            lambda: "if (x % 61 == 7) longjmp(*escape, 1);",
            lambda: "x += sized(x);",
        ]
        nested = [
            lambda: f"if (x & {number}) {{ {self.block(depth)} }} else {{ {self.block(depth)} }}",
            lambda: f"for (word i = x % 3; i; i--) {{ {self.block(depth)} }}",
            lambda: f"if (x % {number} == 0) {{ rare(); {self.block(depth)} }}",
            lambda: self.switch(depth),
            lambda: self.computed_goto(depth),
        ]
        return self.chance.choice(simple + (nested * 2 if depth < 2 else []))()

    def body(self):
        tiny = ["return x;", "return 0;", "return x + 1;", "while (x % 5) { x++; KEEP; } return x;"]
        if self.chance.random() < 0.3:
            return self.chance.choice(tiny)
        return f"{self.block(-1)} {self.block(-1)} return x;"

    def program(self):
        lines = [f"#define COUNT {self.count}", PROLOGUE]
        heads = [f"{self.chance.choice(['static ', ''])}WHOLE word f{i}(word x, int fuel)"
                 for i in range(self.count)]
        lines += [f"{head};" for head in heads]
        lines.append("word (*table[])(word, int) = {"
                     + ", ".join(f"f{i}" for i in range(self.count)) + "};")
        lines.append("WHOLE __attribute__((cold)) void rare(void) { sink++; }")
        lines.append("WHOLE word sized(word x) { for (int i = 0; i < 2; i++) "
                     "{ volatile char a[x % 9 + 1]; a[0] = x; x += a[0]; } return x; }")
        for self.current, head in enumerate(heads):
            lines.append(f"{head} {{ KEEP; {self.body()} }}")
        lines.append("""
int main(void)
{
    jmp_buf here;
    escape = &here;
    for (volatile word i = 0; i < 20 * COUNT; i++)
        if (!setjmp(here))
            calls[i % COUNT]++, sink += table[i % COUNT](i * 2654435761u, 4);
    for (int i = 0; i < COUNT; i++)
        printf("f%d %lu\\n", i, calls[i]);
    fprintf(stdout, "sink %lu\\n", sink);
    return 0;
}""")
        return "\n".join(lines)


def random_program(seed, count=30):
    return Writer(seed, count).program()
