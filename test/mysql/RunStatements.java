import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;

/** Runs a file of statements, separated by NUL, on a JDBC URL, and prints how many rows each changed. */
class RunStatements {
  public static void main(String[] args) throws Exception {
    try (var connection = DriverManager.getConnection(args[0], "SA", "")) {
      for (var sql : Files.readString(Path.of(args[1])).split("\0")) {
        System.out.println(connection.createStatement().executeUpdate(sql));
      }
    }
  }
}
