import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Properties;
import java.util.concurrent.Callable;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderFactory;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Starts Hadoop's own servers, as the site files on the class path describe them.
 * Prints "ready", then obeys bin/test-cluster until standard input closes.
 * Arguments: the cluster's folder, the control port, and the numbers of name nodes, data nodes and node managers.
 */
public class TestCluster {
    private static final long TIMEOUT_MILLIS = 300_000;

    private static TestHdfs hdfs;
    private static TestYarn yarn;

    public static void main(String[] args) {
        PrintStream script = System.out;
        System.setOut(System.err);
        new Thread(TestCluster::haltWhenInputCloses).start();
        try (ServerSocket control = new ServerSocket(Integer.parseInt(args[1]), 0, InetAddress.getLoopbackAddress())) {
            start(new File(args[0]), Integer.parseInt(args[2]), Integer.parseInt(args[3]), Integer.parseInt(args[4]));
            script.println("ready");
            while (true) {
                serve(control);
            }
        } catch (Throwable e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    /** The data is thrown away, so an orderly shutdown would only take time. */
    private static void haltWhenInputCloses() {
        try {
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    private static void start(File folder, int nameNodes, int dataNodes, int nodeManagers) throws Exception {
        // Lets several servers register their metrics in one JVM.
        DefaultMetricsSystem.setMiniClusterMode(true);
        Configuration conf = new HdfsConfiguration();
        if (conf.get("hadoop.security.authentication").equals("kerberos")) {
            startKerberos(folder, conf);
        }
        createEncryptionKey(conf);
        hdfs = new TestHdfs(folder, conf, nameNodes, dataNodes);
        if (nodeManagers > 0) {
            yarn = new TestYarn(folder, nodeManagers);
        }
    }

    /** The servers share one principal, and the user has another. */
    private static void startKerberos(File folder, Configuration conf) throws Exception {
        Properties settings = MiniKdc.createConf();
        settings.setProperty(MiniKdc.KDC_PORT, "8888");
        MiniKdc kdc = new MiniKdc(settings, new File(folder, "tmp"));
        kdc.start();
        String keytab = conf.get("dfs.namenode.keytab.file");
        kdc.createPrincipal(new File(keytab), "hadoop/localhost", "HTTP/localhost");
        kdc.createPrincipal(new File(folder, "user.keytab"), System.getProperty("user.name"));
        UserGroupInformation.loginUserFromKeytab("hadoop/localhost", keytab);
    }

    /** The key "test", with which an encryption zone can be made. */
    private static void createEncryptionKey(Configuration conf) throws Exception {
        KeyProvider keys = KeyProviderFactory.getProviders(conf).get(0);
        keys.createKey("test", KeyProvider.options(conf));
        keys.flush();
    }

    /** Waits until the condition holds. An IOException counts as "not yet", since a server may still be starting. */
    static void await(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.currentTimeMillis() + TIMEOUT_MILLIS;
        IOException lastFailure = null;
        while (System.currentTimeMillis() < deadline) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (IOException e) {
                lastFailure = e;
            }
            Thread.sleep(100);
        }
        throw new IOException("gave up waiting for " + what, lastFailure);
    }

    /** Answers one line with "ok" or the reason for failure. */
    private static void serve(ServerSocket control) throws IOException {
        try (Socket client = control.accept()) {
            PrintStream reply = new PrintStream(client.getOutputStream(), true);
            try {
                obey(new BufferedReader(new InputStreamReader(client.getInputStream())).readLine().split(" "));
                reply.println("ok");
            } catch (Exception e) {
                reply.println(e);
            }
        }
    }

    /** A request is an action, a kind of server, and perhaps one server's number. */
    private static void obey(String[] request) throws Exception {
        String action = request[0];
        String kind = request[1];
        Integer number = request.length > 2 ? Integer.valueOf(request[2]) : null;
        if (kind.equals("nodemanager")) {
            yarn.stopNodeManager(number);
        } else if (action.equals("activate")) {
            hdfs.activateNameNode(number);
        } else {
            hdfs.control(action, kind, number);
        }
    }
}
