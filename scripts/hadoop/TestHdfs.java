import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

import org.apache.commons.io.FileUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.ha.HAServiceProtocol;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.tools.NNHAServiceTarget;

/** The test cluster's name nodes and data nodes. Each is a process, so that a test can really kill or freeze it. */
public class TestHdfs {
    private static final String NAME_SERVICE = "test";

    private final File folder;
    private final Configuration conf;
    private final List<Server> nameNodes = new ArrayList<>();
    private final List<Server> dataNodes = new ArrayList<>();

    TestHdfs(File folder, Configuration conf, int nameNodeCount, int dataNodeCount) throws Exception {
        this.folder = folder;
        this.conf = conf;
        for (int number = 1; number <= nameNodeCount; number++) {
            nameNodes.add(new Server("namenode", number));
        }
        for (int number = 1; number <= dataNodeCount; number++) {
            dataNodes.add(new Server("datanode", number));
        }
        format();
        List<Server> all = new ArrayList<>(nameNodes);
        all.addAll(dataNodes);
        start(all);
        if (nameNodeCount > 1) {
            activateNameNode(1);
        }

        FileSystem fs = FileSystem.get(conf);
        String user = System.getProperty("user.name");
        fs.mkdirs(new Path("/user/" + user));
        fs.setOwner(new Path("/user/" + user), user, null);
        // The history server would make these for itself alone, and with Kerberos it is another user.
        Path history = new Path("/tmp/hadoop-yarn/staging/history");
        fs.mkdirs(history);
        for (Path shared = history; !shared.isRoot(); shared = shared.getParent()) {
            fs.setPermission(shared, new FsPermission((short) 01777));
        }
    }

    private void format() throws IOException {
        NameNode.format(serverConf(conf, "namenode", 1));
        for (Server standby : nameNodes.subList(1, nameNodes.size())) {
            FileUtils.copyDirectory(new File(folder, "data/namenode1"), new File(folder, "data/" + standby.name()));
        }
    }

    /** Starts, stops or freezes the server with this number, or all of its kind if the number is null. */
    void control(String action, String kind, Integer number) throws Exception {
        List<Server> ofKind = kind.equals("namenode") ? nameNodes : dataNodes;
        List<Server> chosen = number == null ? ofKind : List.of(ofKind.get(number - 1));
        if (action.equals("start")) {
            start(chosen);
            return;
        }
        for (Server server : chosen) {
            if (action.equals("freeze")) {
                server.signal("STOP");
            } else {
                server.process.destroyForcibly().waitFor();
            }
        }
    }

    /** The other name node must be stopped or a standby. */
    void activateNameNode(int number) throws Exception {
        HAServiceProtocol nameNode = new NNHAServiceTarget(conf, NAME_SERVICE, "nn" + number).getProxy(conf, 60_000);
        nameNode.transitionToActive(new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER));
        // Only now has it read the whole journal. Until then it may wait for blocks that have been deleted.
        TestCluster.await("the end of safe mode", () -> nameNode.getServiceStatus().isReadyToBecomeActive());
    }

    private void start(List<Server> servers) throws Exception {
        for (Server server : servers) {
            server.launch();
        }
        for (Server server : servers) {
            TestCluster.await(server.name(), server::isReady);
        }
    }

    private class Server {
        private final String kind;
        private final int number;
        private Process process;

        Server(String kind, int number) {
            this.kind = kind;
            this.number = number;
        }

        String name() {
            return kind + number;
        }

        private File readyFile() {
            return new File(folder, "tmp/" + name() + ".ready");
        }

        private File log() {
            return new File(folder, "logs/" + name() + ".log");
        }

        /** A server that runs already is only woken, in case it is frozen. */
        void launch() throws Exception {
            if (process != null && process.isAlive()) {
                signal("CONT");
                return;
            }
            readyFile().delete();
            List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
            command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
            command.addAll(List.of("-cp", System.getProperty("java.class.path"), TestHdfs.class.getName()));
            command.addAll(List.of(kind, String.valueOf(number), readyFile().getPath()));
            ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
            process = builder.redirectOutput(ProcessBuilder.Redirect.appendTo(log())).start();
        }

        boolean isReady() throws IOException {
            if (!process.isAlive()) {
                throw new IllegalStateException(name() + " ended:\n" + FileUtils.readFileToString(log(), "UTF-8"));
            }
            return readyFile().exists();
        }

        void signal(String name) throws Exception {
            new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start().waitFor();
        }
    }

    /** Gives a server a folder and ports of its own. Data node N transfers blocks on port 9900 + N. */
    private static Configuration serverConf(Configuration site, String kind, int number) {
        Configuration conf = new Configuration(site);
        conf.set("hadoop.tmp.dir", site.get("hadoop.tmp.dir") + "/" + kind + number);
        conf.set("dfs.datanode.address", "localhost:" + (9900 + number));
        conf.set("dfs.datanode.ipc.address", "localhost:" + (9910 + number));
        conf.set("dfs.datanode.http.address", "localhost:" + (9920 + number));
        if (kind.equals("namenode") && conf.get("dfs.nameservices") != null) {
            conf.set("dfs.ha.namenode.id", "nn" + number);
        }
        return conf;
    }

    /** One server's process. Arguments: its kind, its number, and a file to create once it serves. */
    public static void main(String[] args) {
        try {
            Configuration site = new HdfsConfiguration();
            Configuration conf = serverConf(site, args[0], Integer.parseInt(args[1]));
            if (args[0].equals("namenode")) {
                new NameNode(conf);
            } else {
                DataNode dataNode = DataNode.createDataNode(new String[0], conf);
                TestCluster.await("a name node", dataNode::isDatanodeFullyStarted);
            }
            new File(args[2]).createNewFile();
            Thread.currentThread().join();
        } catch (Throwable e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
