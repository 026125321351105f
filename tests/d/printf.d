BEGIN
{
    printf("[%5d] [%-5d] [%05d] [%+d] [%.3d] [%2d]\n", 42, 42, 42, 42, 7, 1234);
    printf("[%x] [%#x] [%X] [%o] [%u] [%p]\n", -1, 255, 255, 8, (char)-1, (void *)4096);
    printf("[%d] [%i] [%lld]\n", -1ULL, -1ULL, 1LL << 40);
    printf("[%5s] [%-5s] [%.2s] [%.0s] [%*s] [%*s]\n", "ab", "ab", "abc", "abc", 3, "a", -3, "a");
    printf("[%c] [%C] [%S] [%%] [%?x]\n", 'x', '\n', "a\tb\001", 1);
    printf("%Y\n", 1062609821LL * 1000000000);
    bits = (uint64_t *)alloca(8);
    *bits = 0x4004000000000000;
    printf("%.2f\n", *(double *)bits);
    trace(1);
    trace("two");
    tracemem("0123456789abcdefg\n", 18);
    exit(0);
}
/* expect:
[   42] [42   ] [00042] [+42] [007] [1234]
[ffffffff] [0xff] [FF] [10] [255] [1000]
[18446744073709551615] [-1] [1099511627776]
[   ab] [ab   ] [ab] [abc] [  a] [a  ]
[x] [\n] [a\tb\001] [%] [               1]
2003 Sep  3 17:23:41
2.50
1two
             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef
         0: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66  0123456789abcdef
        10: 67 0a                                            g.
*/
