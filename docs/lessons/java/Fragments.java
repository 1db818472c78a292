// Java that the lessons show beside programs with no twin in course/java. These are not whole jobs.

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

class JoinMapper extends Mapper<LongWritable, Text, Text, Text> {
    private final Map<String, String> names = new HashMap<>();

    @Override
    protected void setup(Context context) throws IOException {
        for (String line : Files.readAllLines(Paths.get("products"))) {
            String[] product = line.split(",", 2);
            names.put(product[0], product[1]);
        }
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
            throws IOException, InterruptedException {
        String[] order = line.toString().split("\t");
        String name = names.get(order[1]);
        if (name != null) {
            context.write(new Text(order[0]), new Text(name + "\t" + order[2]));
        }
    }
}

class TwoJobs {
    static boolean run(Job count, Job sort, Path input, Path between, Path output)
            throws Exception {
        FileInputFormat.setInputPaths(count, input);
        FileOutputFormat.setOutputPath(count, between);
        if (!count.waitForCompletion(true)) {
            return false;
        }
        FileInputFormat.setInputPaths(sort, between);
        FileOutputFormat.setOutputPath(sort, output);
        return sort.waitForCompletion(true);
    }
}

abstract class Rounds {
    /** A job that reads one round's directory, and writes the next. */
    abstract Job newRound(int number) throws IOException;

    boolean run() throws Exception {
        for (int number = 1; number <= 400; number++) {
            Job round = newRound(number);
            if (!round.waitForCompletion(true)) {
                return false;
            }
            if (round.getCounters().findCounter("PageRank", "Pages that moved").getValue() == 0) {
                return true;
            }
        }
        return false;
    }
}
