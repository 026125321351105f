// Collects garbage while another thread spins in a compiled loop that holds nothing but a call.
// Prints how long the collections took, in milliseconds, by the JVM's own account.
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

public class Collector {
    static volatile boolean done;
    static Object[] live = new Object[1000000];

    static void nothing() {}

    static void spin() {
        while (!done)
            nothing();
    }

    static void collect() throws InterruptedException {
        for (int i = 0; i < 5; i++) {
            Thread.sleep(50);
            System.gc();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < live.length; i++)
            live[i] = new int[1];
        new Thread(Collector::spin).start();
        collect();
        done = true;
        System.out.println(ManagementFactory.getGarbageCollectorMXBeans().stream()
                               .mapToLong(GarbageCollectorMXBean::getCollectionTime).sum());
    }
}
