import java.io.IOException;
import java.util.TreeSet;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Finds whom each two people both list, in two jobs. */
public class CommonFriends {

    /** From "person:friend,friend" to a friend and a person. */
    public static class ListMapper extends Mapper<LongWritable, Text, Text, Text> {
        @Override
        protected void map(LongWritable offset, Text line, Context context)
                throws IOException, InterruptedException {
            if (line.toString().isBlank()) {
                return;
            }
            String[] columns = line.toString().strip().split(" *: *", 2);
            for (String friend : columns[1].split(",")) {
                if (!friend.isBlank()) {
                    context.write(new Text(friend.strip()), new Text(columns[0]));
                }
            }
        }
    }

    /** From a friend and "person,person" to each pair of those people, and the friend. */
    public static class PairMapper extends Mapper<Text, Text, Text, Text> {
        @Override
        protected void map(Text friend, Text list, Context context)
                throws IOException, InterruptedException {
            String[] people = list.toString().split(",");
            for (int first = 0; first < people.length; first++) {
                for (int second = first + 1; second < people.length; second++) {
                    // A tab sorts before any character of a name, and no name holds one, unlike a hyphen.
                    context.write(new Text(people[first] + "\t" + people[second]), friend);
                }
            }
        }
    }

    /** Both jobs list a key's names, each once and in byte order. */
    public static class ListReducer extends Reducer<Text, Text, Text, Text> {
        @Override
        protected void reduce(Text key, Iterable<Text> names, Context context)
                throws IOException, InterruptedException {
            TreeSet<Text> sorted = new TreeSet<>();
            for (Text name : names) {
                // Hadoop reuses one Text for all the values.
                sorted.add(new Text(name));
            }
            String list = String.join(",", sorted.stream().map(Text::toString).toList());
            context.write(new Text(key.toString().replace('\t', '-')), new Text(list));
        }
    }

    private static Job listingJob(String name, Path input, Path output) throws IOException {
        Job job = Job.getInstance(new Configuration(), name);
        job.setJarByClass(CommonFriends.class);
        job.setReducerClass(ListReducer.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(Text.class);
        FileInputFormat.setInputPaths(job, input);
        FileOutputFormat.setOutputPath(job, output);
        return job;
    }

    public static void main(String[] args) throws Exception {
        Path between = new Path(args[1] + "-inverted-" + System.nanoTime());
        Job invert = listingJob("invert", new Path(args[0]), between);
        invert.setMapperClass(ListMapper.class);
        Job pairs = listingJob("pairs", between, new Path(args[1]));
        pairs.setInputFormatClass(KeyValueTextInputFormat.class);
        pairs.setMapperClass(PairMapper.class);

        boolean succeeded = invert.waitForCompletion(true) && pairs.waitForCompletion(true);
        between.getFileSystem(invert.getConfiguration()).delete(between, true);
        System.exit(succeeded ? 0 : 1);
    }
}
