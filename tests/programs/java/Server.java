// For each number that it reads, makes that many calls and says whether its code has probes.
// One more thread is always busy, and another never is.
import java.io.BufferedReader;
import java.io.InputStreamReader;

public class Server {
    static volatile long beats;

    static void beat() {
        beats++;
        java.util.concurrent.locks.LockSupport.parkNanos(100000);
    }

    static void handle() throws InterruptedException {
        Thread.sleep(1);
    }

    static void waitForGood() {
        while (true)
            java.util.concurrent.locks.LockSupport.park();
    }

    public static void main(String[] args) throws Exception {
        Thread idle = new Thread(Server::waitForGood);
        idle.setDaemon(true);
        idle.start();
        Thread busy = new Thread(() -> {
            while (true)
                beat();
        });
        busy.setDaemon(true);
        busy.start();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            for (int i = Integer.parseInt(line); i > 0; i--)
                handle();
            System.out.println(hasProbes());
        }
    }

    /** Probes come before a method's first instruction, and move it. */
    static boolean hasProbes() {
        return StackWalker.getInstance().walk(frames -> frames.findFirst()).get().getByteCodeIndex()
               > 8;
    }
}
