// Loads and links, and so under -Xverify:all verifies, every class of java.base.
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;

public class LinkJavaBase {
    public static void main(String[] args) throws Exception {
        Path root = FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base");
        int linked = 0;
        for (Path path : Files.walk(root).toList()) {
            String file = root.relativize(path).toString();
            if (!file.endsWith(".class") || file.equals("module-info.class"))
                continue;
            String name = file.substring(0, file.length() - ".class".length()).replace('/', '.');
            Class.forName(name, false, null).getDeclaredConstructors();
            linked++;
        }
        System.out.println(linked);
    }
}
