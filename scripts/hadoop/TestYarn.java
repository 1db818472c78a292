import java.io.File;
import java.util.ArrayList;
import java.util.List;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/** The test cluster's YARN servers, all in this JVM. */
class TestYarn {
    private final List<NodeManager> nodeManagers = new ArrayList<>();

    TestYarn(File folder, int nodeManagerCount) throws Exception {
        ResourceManager resourceManager = new ResourceManager();
        launch(resourceManager, siteConf());
        for (int number = 1; number <= nodeManagerCount; number++) {
            Configuration conf = siteConf();
            conf.set("yarn.nodemanager.local-dirs", folder + "/data/nodemanager" + number);
            conf.set("yarn.nodemanager.log-dirs", folder + "/logs/nodemanager" + number);
            conf.set("yarn.nodemanager.address", "localhost:" + (9930 + number));
            conf.set("yarn.nodemanager.localizer.address", "localhost:" + (9940 + number));
            conf.set("yarn.nodemanager.webapp.address", "localhost:" + (9950 + number));
            conf.setInt("mapreduce.shuffle.port", 9960 + number);
            NodeManager nodeManager = new NodeManager();
            launch(nodeManager, conf);
            nodeManagers.add(nodeManager);
        }
        // Clients ask it for the counters of a job that has ended.
        launch(new JobHistoryServer(), siteConf());
        TestCluster.await(
                "the node managers",
                () -> resourceManager.getResourceScheduler().getNumClusterNodes() == nodeManagerCount);
    }

    /** Its containers are killed, and the map output that it served is lost. */
    void stopNodeManager(int number) {
        nodeManagers.get(number - 1).stop();
    }

    private static Configuration siteConf() {
        return new YarnConfiguration(new JobConf());
    }

    private static void launch(Service server, Configuration conf) {
        server.init(conf);
        server.start();
    }
}
