BEGIN
{
    @avg = avg(100); @avg = avg(200); @avg = avg(301);
    @dev = stddev(100); @dev = stddev(200); @dev = stddev(300);
    @min = min(5); @min = min(-3);
    @max = max(-5); @max = max(-3);
    printa("%@d %@d %@d %@d %@.2f\n", @avg, @dev, @min, @max, @avg);

    @a["x"] = sum(3); @a["y"] = sum(1); @a["z"] = sum(3);
    @b["y"] = count(); @b["w"] = count();
    printa("%s %@03u %2@d %@d\n", @a, @b);
    setopt("aggsortkey"); setopt("aggsortrev");
    printa("%s ", @a);
    setopt("aggsortkey", "false"); setopt("aggsortrev", "false");

    trunc(@a, 2);
    printa("%s", @a);
    trunc(@a, -1);
    clear(@a);
    printa(" %s=%@d\n", @a);
    trunc(@a);
    printa("%s is left\n", @a);

    @n["old"] = sum(2500);
    normalize(@n, 1000);
    @n["new"] = sum(3500);
    printa("%s %@09d %@.1f\n", @n);
    denormalize(@n);
    printa("%@d\n", @n);

    @keys[-1, (short)2, "s"] = count();
    @keys[1, (short)2, "s"] = count();
    exit(0);
}
/* expect:
200 81 -3 -3 200.33
w 000  1 1
y 001  1 1
x 003  0 0
z 003  0 0
z y x xz x=0
old 000000002 2.5
new 000003500 3500.0
2500
3500

        1     2  s                                                                 1
       -1     2  s                                                                 1
*/
