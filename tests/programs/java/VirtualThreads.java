// Virtual threads leave their carriers in the middle of calls, and come back on others.
// expect: VirtualThreads.outer 200
// expect: VirtualThreads.inner 1000
// expect: VirtualThreads.leaf 2000
public class VirtualThreads {
    static void leaf() {}

    static void inner() throws InterruptedException {
        leaf();
        Thread.sleep(20);
        Thread.yield();
        leaf();
    }

    static void outer() {
        try {
            for (int i = 0; i < 5; i++)
                inner();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[200];
        for (int i = 0; i < threads.length; i++)
            threads[i] = Thread.ofVirtual().start(VirtualThreads::outer);
        for (Thread thread : threads)
            thread.join();
        System.out.println("joined");
    }
}
