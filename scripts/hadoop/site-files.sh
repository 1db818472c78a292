# shellcheck shell=bash
# The test cluster's settings. It has the network to itself, so the ports are Hadoop's defaults.

# Turns KEY=VALUE lines, comments aside, into a Hadoop site file.
format_site_xml() {
  echo '<configuration>'
  sed -e '/^#/d; /^$/d; s/&/\&amp;/g; s/</\&lt;/g' \
    -e 's|^\([^=]*\)=\(.*\)|  <property><name>\1</name><value>\2</value></property>|'
  echo '</configuration>'
}

# write_site_files CLUSTER_DIR NAME_NODES DATA_NODES NODE_MANAGERS simple|kerberos MEMORY_CHECKS
write_site_files() {
  local dir=$1 namenode_count=$2 datanode_count=$3 nodemanager_count=$4 authentication=$5 memory_checks=$6 framework=yarn security_settings=
  ((nodemanager_count)) || framework=local
  # These go in every site file, since each part of Hadoop loads its defaults over the files of the earlier parts.
  [[ $authentication == simple ]] || security_settings=$(print_kerberos_settings "$dir")

  format_site_xml >"$dir/conf/core-site.xml" <<END
fs.defaultFS=$(get_file_system_uri "$namenode_count")
hadoop.tmp.dir=$dir/data
hadoop.security.key.provider.path=jceks://file$dir/data/keys.jceks
$security_settings
END

  format_site_xml >"$dir/conf/hdfs-site.xml" <<END
dfs.replication=$((datanode_count < 3 ? datanode_count : 3))
dfs.heartbeat.interval=1
dfs.namenode.safemode.extension=0
dfs.namenode.redundancy.considerLoad=false
# Lets a test make a file of many blocks from little data.
dfs.namenode.fs-limits.min-block-size=512
dfs.namenode.edits.noeditlogchannelflush=true
# The only built-in erasure code that three data nodes can hold.
dfs.namenode.ec.system.default.policy=XOR-2-1-1024k
$( ((namenode_count == 1)) || print_failover_settings "$dir")
$security_settings
END

  format_site_xml >"$dir/conf/yarn-site.xml" <<END
yarn.resourcemanager.hostname=localhost
yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100
yarn.scheduler.minimum-allocation-mb=256
yarn.nodemanager.hostname=localhost
yarn.nodemanager.aux-services=mapreduce_shuffle
yarn.nodemanager.env-whitelist=JAVA_HOME,PATH,LANG,LC_ALL,TZ
yarn.nodemanager.resource.memory-mb=$((nodemanager_count > 1 ? 2560 : 4096))
yarn.nodemanager.pmem-check-enabled=$memory_checks
yarn.nodemanager.vmem-check-enabled=$memory_checks
# Otherwise YARN leaves both checks to cgroups, which it has not set up, and kills nothing.
yarn.nodemanager.resource.memory.enforced=false
# Often enough to see a short task.
yarn.nodemanager.container-monitor.interval-ms=500
# By default a disk that is 90% full takes no work.
yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage=100
$security_settings
END

  format_site_xml >"$dir/conf/capacity-scheduler.xml" <<END
yarn.scheduler.capacity.root.queues=default
yarn.scheduler.capacity.root.default.capacity=100
# Two jobs at a time, with capacity left for their tasks.
yarn.scheduler.capacity.maximum-am-resource-percent=0.25
END

  # A JVM with its default sizes reserves more address space than YARN's check allows a small container.
  local jvm_options='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:CompressedClassSpaceSize=64m -Xss512k'
  jvm_options+=" -Djava.security.krb5.conf=$dir/conf/krb5.conf"
  format_site_xml >"$dir/conf/mapred-site.xml" <<END
mapreduce.framework.name=$framework
mapreduce.application.classpath=$dir/jars/*
mapreduce.jobhistory.address=localhost:10020
mapreduce.jobtracker.staging.root.dir=$dir/tmp/staging
mapreduce.map.memory.mb=1024
mapreduce.reduce.memory.mb=1024
mapreduce.admin.map.child.java.opts=$jvm_options
mapreduce.admin.reduce.child.java.opts=$jvm_options
mapreduce.map.java.opts=-Xmx300m
mapreduce.reduce.java.opts=-Xmx300m
yarn.app.mapreduce.am.resource.mb=512
yarn.app.mapreduce.am.command-opts=-Xmx200m $jvm_options
yarn.app.mapreduce.am.env=MALLOC_ARENA_MAX=1
# The rest only shortens waits that would be most of a small job's time.
yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100
mapreduce.client.completion.pollinterval=100
mapreduce.client.progressmonitor.pollinterval=100
$security_settings
END

  cat >"$dir/conf/krb5.conf" <<END
[libdefaults]
  default_realm = EXAMPLE.COM
  udp_preference_limit = 1
  dns_lookup_kdc = false
[realms]
  EXAMPLE.COM = {
    kdc = localhost:8888
  }
END
}

# get_file_system_uri NAME_NODES
get_file_system_uri() {
  if (($1 == 1)); then echo hdfs://localhost:8020; else echo hdfs://test; fi
}

# print_failover_settings CLUSTER_DIR: two name nodes that share their journal through a directory.
print_failover_settings() {
  cat <<END
dfs.nameservices=test
dfs.ha.namenodes.test=nn1,nn2
dfs.namenode.rpc-address.test.nn1=localhost:8020
dfs.namenode.rpc-address.test.nn2=localhost:8021
dfs.namenode.http-address.test.nn1=localhost:9870
dfs.namenode.http-address.test.nn2=localhost:9871
dfs.namenode.shared.edits.dir=file://$1/data/journal
dfs.client.failover.proxy.provider.test=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
END
}

# print_kerberos_settings CLUSTER_DIR: calls and blocks are both authenticated and encrypted.
print_kerberos_settings() {
  local principal=hadoop/_HOST@EXAMPLE.COM keytab=$1/servers.keytab server
  cat <<END
hadoop.security.authentication=kerberos
hadoop.rpc.protection=privacy
dfs.data.transfer.protection=privacy
dfs.block.access.token.enable=true
dfs.web.authentication.kerberos.principal=HTTP/_HOST@EXAMPLE.COM
# Otherwise a data node wants a certificate for its web pages.
ignore.secure.ports.for.testing=true
END
  for server in dfs.namenode dfs.datanode; do
    printf '%s\n' "$server.kerberos.principal=$principal" "$server.keytab.file=$keytab"
  done
  for server in yarn.resourcemanager yarn.nodemanager mapreduce.jobhistory; do
    printf '%s\n' "$server.principal=$principal" "$server.keytab=$keytab"
  done
}
