import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.SequenceFileRecordReader;

/** Reads each SequenceFile as a job would, and writes its records to FILE.txt and FILE.copy. */
public class CopySequenceFiles {
  /** Small, so that most records can be found only through a sync marker. */
  private static final long SPLIT_SIZE = 150_000;

  public static void main(String[] names) throws IOException {
    Configuration conf = new Configuration();
    for (String name : names) {
      try (SequenceFile.Writer copy = createCopy(conf, name);
          PrintWriter text = new PrintWriter(name + ".txt", StandardCharsets.UTF_8)) {
        for (long start = 0; start < new File(name).length(); start += SPLIT_SIZE) {
          copySplit(conf, new FileSplit(new Path(name), start, SPLIT_SIZE, new String[0]), copy, text);
        }
        // A file may end with a sync marker.
        copy.sync();
      }
    }
  }

  /** A writer with the classes and the compression of the named file, and some metadata. */
  private static SequenceFile.Writer createCopy(Configuration conf, String name) throws IOException {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("copied from"), new Text(name));
    metadata.set(new Text("empty"), new Text());
    try (SequenceFile.Reader original = new SequenceFile.Reader(conf, SequenceFile.Reader.file(new Path(name)))) {
      return SequenceFile.createWriter(
          conf,
          SequenceFile.Writer.file(new Path(name + ".copy")),
          SequenceFile.Writer.keyClass(original.getKeyClass()),
          SequenceFile.Writer.valueClass(original.getValueClass()),
          SequenceFile.Writer.compression(original.getCompressionType(), original.getCompressionCodec()),
          SequenceFile.Writer.metadata(metadata));
    }
  }

  private static void copySplit(Configuration conf, FileSplit split, SequenceFile.Writer copy, PrintWriter text)
      throws IOException {
    try (SequenceFileRecordReader<Object, Object> reader = new SequenceFileRecordReader<>(conf, split)) {
      Object key = reader.createKey();
      Object value = reader.createValue();
      while (reader.next(key, value)) {
        copy.append(key, value);
        text.print(key + "\t" + value + "\n");
      }
    }
  }
}
