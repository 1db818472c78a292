import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Joins orders with their products in the reducer. The setting "products" is the path of the products. */
public class ReduceJoin {

    /** A row of either table. A product has an empty order id, which sorts before any order. */
    public static class Row implements WritableComparable<Row> {
        final Text productId = new Text();
        final Text orderId = new Text();
        final Text nameOrAmount = new Text();

        static Row of(String productId, String orderId, String nameOrAmount) {
            Row row = new Row();
            row.productId.set(productId);
            row.orderId.set(orderId);
            row.nameOrAmount.set(nameOrAmount);
            return row;
        }

        @Override
        public void write(DataOutput out) throws IOException {
            productId.write(out);
            orderId.write(out);
            nameOrAmount.write(out);
        }

        @Override
        public void readFields(DataInput in) throws IOException {
            productId.readFields(in);
            orderId.readFields(in);
            nameOrAmount.readFields(in);
        }

        @Override
        public int compareTo(Row other) {
            int result = productId.compareTo(other.productId);
            if (result == 0) {
                result = orderId.compareTo(other.orderId);
            }
            return result != 0 ? result : nameOrAmount.compareTo(other.nameOrAmount);
        }
    }

    public static class OrderMapper extends Mapper<LongWritable, Text, Row, NullWritable> {
        @Override
        protected void map(LongWritable offset, Text line, Context context)
                throws IOException, InterruptedException {
            if (line.toString().isBlank()) {
                return;
            }
            String[] columns = line.toString().strip().split(" *\t *");
            context.write(Row.of(columns[1], columns[0], columns[2]), NullWritable.get());
        }
    }

    public static class ProductMapper extends Mapper<LongWritable, Text, Row, NullWritable> {
        @Override
        protected void map(LongWritable offset, Text line, Context context)
                throws IOException, InterruptedException {
            if (line.toString().isBlank()) {
                return;
            }
            String[] columns = line.toString().strip().split(" *, *", 2);
            context.write(Row.of(columns[0], "", columns[1]), NullWritable.get());
        }
    }

    /** The hash of the whole key would send one group's records to several reducers. */
    public static class ProductPartitioner extends Partitioner<Row, NullWritable> {
        @Override
        public int getPartition(Row key, NullWritable value, int reducers) {
            return (key.productId.hashCode() & Integer.MAX_VALUE) % reducers;
        }
    }

    public static class ProductGrouping extends WritableComparator {
        public ProductGrouping() {
            super(Row.class, true);
        }

        @Override
        @SuppressWarnings("rawtypes")
        public int compare(WritableComparable left, WritableComparable right) {
            return ((Row) left).productId.compareTo(((Row) right).productId);
        }
    }

    public static class JoinReducer extends Reducer<Row, NullWritable, Text, Text> {
        @Override
        protected void reduce(Row row, Iterable<NullWritable> rows, Context context)
                throws IOException, InterruptedException {
            List<String> names = new ArrayList<>();
            // Each step of the loop reads the next key into the same Row.
            for (NullWritable ignored : rows) {
                if (row.orderId.getLength() == 0) {
                    names.add(row.nameOrAmount.toString());
                    continue;
                }
                if (names.isEmpty()) {
                    context.getCounter("Join", "Orders without a product").increment(1);
                }
                for (String name : names) {
                    context.write(row.orderId, new Text(name + "\t" + row.nameOrAmount));
                }
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Job job = Job.getInstance(new Configuration(), "reduce-join");
        job.setJarByClass(ReduceJoin.class);
        Path products = new Path(job.getConfiguration().get("products"));
        MultipleInputs.addInputPath(job, new Path(args[0]), TextInputFormat.class, OrderMapper.class);
        MultipleInputs.addInputPath(job, products, TextInputFormat.class, ProductMapper.class);
        job.setPartitionerClass(ProductPartitioner.class);
        job.setGroupingComparatorClass(ProductGrouping.class);
        job.setReducerClass(JoinReducer.class);
        job.setMapOutputKeyClass(Row.class);
        job.setMapOutputValueClass(NullWritable.class);
        FileOutputFormat.setOutputPath(job, new Path(args[1]));
        System.exit(job.waitForCompletion(true) ? 0 : 1);
    }
}
