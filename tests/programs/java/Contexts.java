// Four threads run the same tiny methods in several contexts, long enough for the JIT to inline the
// probes. They also throw out of a leaf, and go deeper than a thread's first frames.
// expect: Contexts.leaf 6000000
// expect: Contexts.left 2000000
// expect: Contexts.right 2000000
// expect: Contexts.first 2000000
// expect: Contexts.recover 2000
// expect: Contexts.descend 4002000
public class Contexts {
    static final int[] NONE = {}, ONE = {1};
    static volatile long result;

    static int leaf(int x) { return x * 31 + 7; }
    static int first(int[] values) { return values[0]; }
    static int left(int x) { return leaf(x); }
    static int right(int x) { return leaf(leaf(x)); }
    static int descend(int depth) { return depth == 0 ? 0 : 1 + descend(depth - 1); }
    static int recover() { return descend(2000); }

    static void work() {
        int x = 0;
        for (int i = 0; i < 500_000; i++) {
            try {
                x = right(left(x)) + first(i % 1000 == 0 ? NONE : ONE);
            } catch (ArrayIndexOutOfBoundsException expected) {
                x += recover();
            }
        }
        result = x;
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] others = {new Thread(Contexts::work), new Thread(Contexts::work),
                           new Thread(Contexts::work)};
        for (Thread thread : others)
            thread.start();
        work();
        for (Thread thread : others)
            thread.join();
    }
}
