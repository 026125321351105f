// Starts a second JVM with its own options, as benchmark harnesses do. The child kills itself.
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

public class Family {
    static void step() {}

    static void die() throws Exception {
        for (int i = 0; i < 1000; i++)
            step();
        new ProcessBuilder("sh", "-c", "kill -KILL $PPID").start();
        Thread.sleep(60000);
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0)
            die();
        List<String> command = new ArrayList<>();
        command.add(System.getProperty("java.home") + "/bin/java");
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), "Family", "child"));
        System.out.println(new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
