<?xml version="1.0" encoding="UTF-8"?>
<!-- Lists the jars that lib.sh fetches. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId>
  <artifactId>hadoop-jars</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <hadoop.version>3.5.0</hadoop.version>
    <!-- Streaming 3.5.0 did not resolve. It is an ordinary job, so an older one runs as well. -->
    <streaming.version>3.4.2</streaming.version>
  </properties>

  <dependencies>
    <!-- Hadoop's Lz4Codec needs this, and leaves it to the installation to provide. -->
    <dependency>
      <groupId>at.yawk.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.17.1</version>
    </dependency>
  </dependencies>

  <profiles>
    <!-- Enough to compile a job, run it on the local runner, or submit it. -->
    <profile>
      <id>client</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
      </dependencies>
    </profile>

    <!-- The oldest client that must read what the jobs write. -->
    <profile>
      <id>old-client</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client</artifactId>
          <version>2.10.2</version>
          <exclusions>
            <!-- It has two bindings for its log, and warns about that on every run. -->
            <exclusion>
              <groupId>org.slf4j</groupId>
              <artifactId>slf4j-log4j12</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <!-- Hadoop's ZStandardCodec needs libhadoop.so, which Apache's jars lack. Trino's jar has a build of it. -->
    <profile>
      <id>native</id>
      <dependencies>
        <dependency>
          <groupId>io.trino.hadoop</groupId>
          <artifactId>hadoop-apache</artifactId>
          <version>3.3.5-3</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>

    <!-- The servers too. -->
    <profile>
      <id>cluster</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-minicluster</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-minikdc</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-streaming</artifactId>
          <version>${streaming.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
