import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.server.datanode.metrics.DataNodeMetrics;
import org.apache.hadoop.metrics2.lib.MutableCounterLong;

/** Prints the NameNode's port, then answers each line of input with the DataNode's count of syncs. */
public class Cluster {
  public static void main(String[] args) throws Exception {
    Configuration conf = new HdfsConfiguration();
    conf.set("hadoop.tmp.dir", args[0] + "/tmp");
    conf.set("dfs.heartbeat.interval", "1");
    conf.set("dfs.replication", "1");
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File(args[0], "dfs")).numDataNodes(1).build();
    cluster.waitActive();
    cluster.setLeasePeriod(Long.parseLong(args[1]), 3_600_000);
    Path coded = new Path(args[2]);
    cluster.getFileSystem().mkdirs(coded);
    cluster.getFileSystem().setErasureCodingPolicy(coded, "RS-6-3-1024k");
    cluster.getFileSystem().create(new Path(coded, "file")).close();
    cluster.getFileSystem().mkdirs(new Path(coded, "replicated"));
    cluster.getFileSystem().setErasureCodingPolicy(new Path(coded, "replicated"), "replication");
    System.out.println(cluster.getNameNodePort());

    Field counter = DataNodeMetrics.class.getDeclaredField("fsyncCount");
    counter.setAccessible(true);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    while (input.readLine() != null) {
      System.out.println(((MutableCounterLong) counter.get(cluster.getDataNodes().get(0).getMetrics())).value());
    }
    Runtime.getRuntime().halt(0);
  }
}
