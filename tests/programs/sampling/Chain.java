public class Chain {
    static long sink;

    static long inner(long x) {
        for (int i = 0; i < 20; i++)
            x = x * x % 1000003 + i;
        return x;
    }

    static void middle() {
        for (int i = 0; i < 1000; i++)
            sink += inner(sink + i);
    }

    static void outer() {
        for (long until = System.nanoTime() + 600_000_000; System.nanoTime() < until;)
            middle();
    }

    static void rest() throws InterruptedException {
        Thread.sleep(200);
    }

    public static void main(String[] arguments) throws InterruptedException {
        outer();
        rest();
    }
}
