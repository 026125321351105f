import java.lang.management.ManagementFactory;

/** Prints the CPU time of each marked line, by its own clock. */
public class Lines {
    static final long[] took = new long[3];
    static long state = 1;

    static long clock() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void work(long x) {
        long start = clock();
        for (int i = 0; i < 1_000_000; i++) x = x * x + i; // first
        long second = clock();
        for (int i = 0; i < 3_000_000; i++) x = x * x + i; // second
        long third = clock();
        for (int i = 0; i < 2_000_000; i++) x = x * x + i; // third
        took[2] += clock() - third;
        took[1] += third - second;
        took[0] += second - start;
        state = x;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 150; i++)
            work(state);
        System.out.println(took[0] + " " + took[1] + " " + took[2]);
    }
}
