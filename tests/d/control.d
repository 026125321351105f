inline int VERBOSE = 1;

BEGIN
{
    VERBOSE ? printf("constant arm\n") : 1;
    !VERBOSE ? @never["a", undefined] = count() : 1;
    n = 2;
    if (n == 1)
        printf("one\n");
    else if (n == 2) {
        printf("two\n");
        if (n > 1) { n = 3 }
    } else
        printf("many\n");
    printf("n is %d\n", n);
}

BEGIN
/n / 3 == 1/
{
    if (n) {
        exit(0);
        printf("the branch that exits finishes\n");
    }
    printf("not after it\n");
}

BEGIN { printf("nor a later clause\n"); }
END { printf("%s:%s:%s:%s %d\n", probeprov, probemod, probefunc, probename, id); }
/* expect:
constant arm
two
n is 3
the branch that exits finishes
dtrace:::END 2
*/
