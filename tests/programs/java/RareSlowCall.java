// Six requests of many are slow in lookup. Prints the nanoseconds of each long call of handle.
public class RareSlowCall {
    static volatile long sink;

    static void lookup(int steps) {
        for (int i = 0; i < steps; i++)
            sink++;
    }

    static void handle(int steps) {
        lookup(steps);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 600_000; i++) {
            long start = System.nanoTime();
            handle(i % 100_000 == 75_000 ? 2_000_000 : 10);
            long took = System.nanoTime() - start;
            if (took >= 250_000)
                System.out.println("handle " + took);
        }
    }
}
