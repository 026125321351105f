// A Server beside two threads that load plug-ins through strict loaders, and compete for a monitor.
public class StrictServer {
    static synchronized void guarded() throws Exception {
        Class<?> plugin = new AllowListLoader().loadClass(AllowListLoader.PLUGIN);
        ((Runnable) plugin.getConstructor().newInstance()).run();
        Thread.sleep(1);
    }

    static void round() throws Exception {
        guarded();
    }

    static void work() {
        try {
            while (true)
                round();
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 2; i++)
            new Thread(StrictServer::work).start();
        Server.main(args);
    }
}
