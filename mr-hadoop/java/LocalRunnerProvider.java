package mrhadoop;

import java.io.IOException;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.LocalClientProtocolProvider;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;

/**
 * Runs every job on the local runner, even if its driver selects YARN. Hadoop uses the first provider on the class
 * path that accepts a job.
 */
public class LocalRunnerProvider extends LocalClientProtocolProvider {
    @Override
    public ClientProtocol create(Configuration conf) throws IOException {
        conf.set("mapreduce.framework.name", "local");
        // The default directory is shared by all users, and only its creator can write to it.
        conf.set("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/mapred/staging");
        // The defaults of several seconds would be most of a small job's time.
        conf.setInt("mapreduce.client.completion.pollinterval", 50);
        conf.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
        return super.create(conf);
    }
}
