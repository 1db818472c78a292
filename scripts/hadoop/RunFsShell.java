import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many FsShell commands in one JVM. The arguments are the files for their standard input, output and error.
 *
 * <p>Each input line holds one command's arguments, separated by tabs. The response is a line with its exit status.
 */
public class RunFsShell {
  public static void main(String[] paths) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    PrintStream responses = System.out;
    // Loads the site files and the HDFS client, so that the log's appender gets the real standard error.
    FileSystem.get(new Configuration());
    Configuration conf = new Configuration();
    conf.size();
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      int status;
      try (InputStream in = new FileInputStream(paths[0]);
          PrintStream out = new PrintStream(paths[1], StandardCharsets.UTF_8);
          PrintStream err = new PrintStream(paths[2], StandardCharsets.UTF_8)) {
        System.setIn(in);
        System.setOut(out);
        System.setErr(err);
        status = ToolRunner.run(new Configuration(conf), new FsShell(), line.split("\t", -1));
      }
      // The HDFS client keeps the settings of the command that created it.
      FileSystem.closeAll();
      responses.println(status & 0xff);
      responses.flush();
    }
  }
}
