import java.nio.file.Files;
import java.nio.file.Path;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Runs many Streaming jobs on the local runner in one JVM, and prints the status of each on a line. */
public class RunStreaming {
    public static void main(String[] argumentFiles) throws Exception {
        for (String file : argumentFiles) {
            Configuration conf = new Configuration();
            conf.set("hadoop.tmp.dir", System.getProperty("java.io.tmpdir"));
            conf.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("java.io.tmpdir") + "/staging");
            // A cached file system would keep the first job's block size.
            conf.setBoolean("fs.file.impl.disable.cache", true);
            // Otherwise the client looks only once a second whether the job has ended.
            conf.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
            conf.setInt("mapreduce.client.completion.pollinterval", 20);
            int status;
            try {
                status = ToolRunner.run(conf, new StreamJob(), Files.readString(Path.of(file)).split("\0"));
            } catch (Exception refusal) {
                refusal.printStackTrace();
                status = 1;
            }
            System.out.println("status " + status);
        }
        System.exit(0);
    }
}
