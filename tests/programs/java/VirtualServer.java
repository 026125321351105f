// A Server whose virtual threads mount and unmount all the time.
public class VirtualServer {
    static void nap() throws InterruptedException {
        Thread.sleep(1);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 50; i++) {
            Thread.startVirtualThread(() -> {
                try {
                    while (true)
                        nap();
                } catch (InterruptedException e) {
                    return;
                }
            });
        }
        Server.main(args);
    }
}
