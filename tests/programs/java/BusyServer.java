// A Server with a named thread that is always in compiled code.
public class BusyServer {
    static long state = 1;

    static long step(long x) { return x * 31 + 7; }

    static void round() {
        long x = state;
        for (int i = 0; i < 10; i++) x = step(x);
        for (int i = 0; i < 1000; i++) x = x * x + i; // slow
        state = x;
    }

    static void work() {
        while (true)
            round();
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(BusyServer::work, "a worker with a long name");
        worker.setDaemon(true);
        worker.start();
        Server.main(args);
    }
}
