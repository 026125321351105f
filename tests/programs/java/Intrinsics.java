// Calls intrinsics often enough for the JIT to replace them.
public class Intrinsics extends Thread {
    static final int[] FROM = new int[8], TO = new int[8];
    static Object kept;

    static long work(int number) {
        System.arraycopy(FROM, 0, TO, 0, Math.min(number, 8));
        kept = number % 2 == 0 ? new Object() : new Object();
        kept = new StringBuilder().append("a").getClass();
        kept = currentThread();
        Number boxed = number;
        number = boxed.intValue();
        return Long.reverseBytes(number);
    }

    static void cleanUp() {}

    static void fail() {
        try {
            System.arraycopy(FROM, 0, TO, 0, 9);
        } finally {
            cleanUp();
        }
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int i = args.length > 0 ? Integer.parseInt(args[0]) : 500000; i > 0; i--)
            sum += work(i);
        try {
            fail();
        } catch (IndexOutOfBoundsException expected) {
            System.out.println(sum);
        }
    }
}
