// Calls natives.c, whose path is the argument, with more arguments than fit in registers.
// expect: Natives.even 30000
// expect: Natives.odd 30000
// expect: Natives.fail 1
// expect: Natives.callback 1
public class Natives {
    static native double even(int a, long b, int c, int d, int e, long f, double g, double h,
                              double i, double j, double k, double l, double m, double n, float o,
                              double p);

    native long odd(int a, int b, int c, float[] d, String e, long f, long g);

    static native void fail();

    static void callback() {
        throw new IllegalStateException("from Java, through C");
    }

    public static void main(String[] args) {
        System.load(args[0]);
        double sum = 0;
        for (int i = 0; i < 30000; i++)
            sum += even(i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
                   + new Natives().odd(i, 2, 3, new float[4], "fives", 6, 7);
        System.out.println(sum);
        try {
            fail();
        } catch (IllegalStateException e) {
            System.out.println(e.getMessage());
        }
    }
}
