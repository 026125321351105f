// A shop on H2 whose requests make three queries. One in ten also makes a fourth, which has no
// index to use.
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;

public class SlowQuery {
    static final int USERS = 30_000;
    static Connection db;

    static boolean query(String sql, Object value) throws SQLException {
        try (var statement = db.prepareStatement(sql)) {
            statement.setObject(1, value);
            return statement.executeQuery().next();
        }
    }

    static void userById(int id) throws SQLException {
        query("select name from users where id = ?", id);
    }

    static void cartOf(int id) throws SQLException {
        query("select item from carts where owner = ?", id % 1000);
    }

    static void countItems(int id) throws SQLException {
        query("select count(*) from carts where owner = ?", id % 1000);
    }

    static void userByEmail(int id) throws SQLException {
        query("select name from users where email = ?", "u" + id + "@example.org");
    }

    static void handle(int request) throws SQLException {
        int id = request * 7 % USERS;
        userById(id);
        cartOf(id);
        countItems(id);
        if (request % 10 == 9)
            userByEmail(id);
    }

    static void fill() throws SQLException {
        db.createStatement().execute("create table users(id int primary key, name varchar, email varchar)"
            + " as select x, 'n' || x, 'u' || x || '@example.org' from system_range(1, " + USERS + ");"
            + "create table carts(owner int primary key, item int) as select x, x from system_range(1, 1000)");
    }

    public static void main(String[] args) throws SQLException {
        db = DriverManager.getConnection("jdbc:h2:mem:");
        fill();
        for (int request = 0; request < 1500; request++)
            handle(request);
    }
}
