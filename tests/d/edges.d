#pragma D option strsize=8

self depth;
this count;
extern int variadic(...);
int table[2];
struct { string full; char after; } pair;

BEGIN
{
    self->depth = 0x100000001;
    wide = 1 << 40;
    printf("%d %d %d %ld\n", self->depth, sizeof("abc"), sizeof(string), (long)(wide + 0L));
    printf("%d\n", &table[2] - &table[0]);

    /* A string may fill all of strsize. What copyinstr() and strjoin() make has room for a NUL. */
    pair.after = '!';
    pair.full = "0123456789";
    printf("%s %d %s %s %s\n", pair.full, strlen(pair.full), substr(pair.full, -2),
        copyinstr((uintptr_t)pair.full), strjoin("0123", "4567"));
    printf("%s %s %s\n", cleanpath("/a/./."), cleanpath("/a/./"), "abc" + 1);
    n = 1;
    n += ++n;
    this->words = "a b";
    printf("%d %s", n, strtok(this->words, " "));
}

BEGIN
{
    printf("%s\n", strtok(NULL, " "));

    /* What is past the limit weighs one more than the limit, so here it weighs nothing. */
    @past["x"] = lquantize(0, -3, -1, 1, 2);
    @past["y"] = lquantize(0, -3, -1, 1, 1);
    printa("%s ", @past);
    @none = llquantize(5, 10, 0, 2, 10, 0);
    printa("%@d", @none);
    exit(0);
}

/* expect:
1 4 8 1099511627776
2
01234567 8 67 0123456 0123456
/a/. /a/ bc
3 ab
y x
           value  ------------- Distribution ------------- count
             < 1 |                                         0
               1 |                                         0
*/
