/* Arithmetic is in 64 bits; only casts, constants, members and output narrow. */
self int big;
char small;
struct { char c; unsigned short u; } s;

BEGIN
{
    self->big = 1LL << 40 | arg0;
    printf("%d %d\n", self->big, (int64_t)self->big);
    small = 300;
    printf("%d\n", (long)small);
    s.c = 200 + arg0;
    s.u = arg0 - 1;
    printf("%d %d %d\n", s.c, s.u, (uint8_t)(arg0 - 1));
    n = -7;
    printf("%d %d %d %d\n", n / 2, n % 2, n >> 1, n / 2ULL);
    printf("%d %d %d\n", n < 1, n < 1u, (char)1 < (unsigned char)-1);
    printf("%d %d %d\n", sizeof((char)1 + (char)1), sizeof(1 + arg0), sizeof(0x80000000));
    least = 1LL << 63;
    printf("%d %d\n", least / (arg0 - 1), least % (arg0 - 1));
    printf("%d %d %d %d\n", n && 0, n || 1 / arg0, n ^^ 1, !n);
    printf("%d %d %d %d\n", n++, ++n, n *= -3, n <<= 2);
    printf("%d %d %d\n", s.u++, s.u, --s.c);
    count++;
    printf("%d %d %x\n", sizeof(count), 'a', ~0u);
    exit(0);
}
/* expect:
0 1099511627776
44
-56 65535 255
-3 -1 -4 9223372036854775804
1 0 1
1 8 4
-9223372036854775808 0
0 1 0 0
-7 -5 15 60
65535 0 -57
8 97 ffffffff
*/
