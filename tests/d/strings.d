#pragma D option strsize=24

BEGIN
{
    printf("%s|%s|%s|%s\n", basename("/a/b/"), basename(""), basename("//"), basename("c"));
    printf("%s|%s|%s|%s\n", dirname("/a/b/"), dirname(""), dirname("/a"), dirname("a//b"));
    printf("%s|%s|%s\n", cleanpath("/a/./b//../c"), cleanpath("/../x/"), cleanpath("../a/../b"));
    printf("%s|%s|%s|%s\n", substr("abcdef", 2), substr("abcdef", -2), substr("abcdef", 1, -2),
        substr("abc", 9));
    printf("%d %d %d %d\n", index("abab", "b"), index("abab", "b", 2), rindex("abab", "ab"),
        index("a", "z"));
    printf("%s %s %s %d\n", strchr("a.b.c", '.'), strrchr("a.b.c", '.'), strstr("hello", "ll"),
        strstr("a", "b") == NULL);
    printf("%s ", strtok(",a,,b", ","));
    printf("%s ", strtok(NULL, ","));
    printf("%d\n", strtok(NULL, ",") == NULL);
    printf("%s %s %d %d\n", lltostr(-12), lltostr(255, 16), strtoll("-42x"), strtoll("0xff", 16));
    printf("%s %s %d\n", toupper("aB1"), tolower("aB1"), strlen("four"));
    printf("%s\n", strjoin("0123456789012345", "abcdefghijklmnop"));
    address = (uint32_t *)alloca(16);
    *address = htonl(0xc0000201);
    printf("%s %s %x\n", inet_ntoa(address), inet_ntoa6(address), htons(0x1234));
    copy = (char *)alloca(8);
    bcopy("bytes", copy, 3);
    printf("%s\n", stringof(copy));
    exit(0);
}
/* expect:
b|.|/|c
/a|.|/|a
/a/c|/x/|../b
cdef|ef|bcd|
1 3 2 -1
.b.c .c llo 1
a b 1
-12 0xff -42 255
AB1 ab1 4
0123456789012345abcdefg
192.0.2.1 c000:201:: 3412
byt
*/
