import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.util.List;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * A driver that hard-codes a cluster, as homework often does. It writes the lines of /lines that the cache file
 * /allowed lists to OUTPUT, which it deletes first. Nothing listens at the NameNode's address.
 */
public class RemoteDriver {
    private static final String NAME_NODE = "hdfs://127.0.0.1:1";

    public static class FilterMapper extends Mapper<LongWritable, Text, Text, NullWritable> {
        private List<String> allowedLines;

        @Override
        protected void setup(Context context) throws IOException {
            allowedLines = Files.readAllLines(java.nio.file.Path.of("allowed-link"));
        }

        @Override
        protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
            if (allowedLines.contains(line.toString())) {
                context.write(line, NullWritable.get());
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Configuration conf = new Configuration();
        conf.set("fs.defaultFS", NAME_NODE);
        conf.set("fs.hdfs.impl", "org.apache.hadoop.hdfs.DistributedFileSystem");
        conf.set("mapreduce.framework.name", "yarn");
        conf.set("yarn.resourcemanager.address", "127.0.0.1:1");
        Path output = new Path(args[0]);
        FileSystem.get(conf).delete(output, true);

        Job job = Job.getInstance(conf);
        job.setJarByClass(RemoteDriver.class);
        job.setMapperClass(FilterMapper.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(NullWritable.class);
        job.addCacheFile(new URI(NAME_NODE + "/allowed#allowed-link"));
        FileInputFormat.addInputPath(job, new Path(NAME_NODE + "/lines"));
        FileOutputFormat.setOutputPath(job, output);
        boolean succeeded = job.waitForCompletion(true);
        System.exit(succeeded && FileContext.getFileContext(conf).util().exists(new Path(output, "_SUCCESS")) ? 0 : 1);
    }
}
