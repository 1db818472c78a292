package org.apache.hadoop.hdfs;

import java.io.BufferedOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.DelegateToFileSystem;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Progressable;

/**
 * The emulated HDFS for Java programs: every hdfs:// authority is the local directory MR_DFS_ROOT.
 *
 * <p>This class has the name of the real client, and precedes it on the class path. A driver that sets fs.hdfs.impl
 * to that name therefore cannot reach the network either.
 */
public class DistributedFileSystem extends FileSystem {
    private static final long BLOCK_SIZE = 128L << 20;

    /** Unlike LocalFileSystem, it writes no checksum files. */
    private final RawLocalFileSystem localFileSystem = new RawLocalFileSystem() {
        @Override
        public void initialize(URI name, Configuration conf) throws IOException {
            super.initialize(name, conf);
            // A job's counters then attribute the bytes to HDFS.
            statistics = DistributedFileSystem.this.statistics;
        }
    };
    private java.nio.file.Path root;
    private URI uri;
    private String userName;
    private Path workingDirectory;

    /** Makes the file system available to FileContext. */
    public static class FileContextAdapter extends DelegateToFileSystem {
        public FileContextAdapter(URI uri, Configuration conf) throws IOException, URISyntaxException {
            super(uri, new DistributedFileSystem(), conf, "hdfs", false);
        }
    }

    @Override
    public void initialize(URI name, Configuration conf) throws IOException {
        super.initialize(name, conf);
        setConf(conf);
        String rootDirectory = System.getenv("MR_DFS_ROOT");
        if (rootDirectory == null || rootDirectory.isEmpty()) {
            throw new IOException("MR_DFS_ROOT is not set; run this program with `mr-hadoop exec`");
        }
        root = java.nio.file.Path.of(rootDirectory).toRealPath();
        localFileSystem.initialize(URI.create("file:///"), conf);
        uri = URI.create("hdfs://" + (name.getAuthority() == null ? "localhost:9000" : name.getAuthority()));
        userName = UserGroupInformation.getCurrentUser().getShortUserName();
        workingDirectory = getHomeDirectory();
    }

    @Override
    public String getScheme() {
        return "hdfs";
    }

    @Override
    public URI getUri() {
        return uri;
    }

    @Override
    public Path getHomeDirectory() {
        return new Path("hdfs", uri.getAuthority(), "/user/" + userName);
    }

    @Override
    public Path getWorkingDirectory() {
        return workingDirectory;
    }

    @Override
    public void setWorkingDirectory(Path directory) {
        workingDirectory = makeQualified(directory);
    }

    @Override
    protected void checkPath(Path path) {
        String scheme = path.toUri().getScheme();
        if (scheme != null && !scheme.equalsIgnoreCase("hdfs")) {
            throw new IllegalArgumentException("Wrong FS: " + path + ", expected: " + uri);
        }
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
        java.nio.file.Path file = resolve(path);
        if (!Files.exists(file)) {
            throw new FileNotFoundException("File does not exist: " + path);
        }
        BasicFileAttributes attributes = Files.readAttributes(file, BasicFileAttributes.class);
        boolean isDirectory = attributes.isDirectory();
        FsPermission permission = new FsPermission((short) (isDirectory ? 0755 : 0644));
        return new FileStatus(isDirectory ? 0 : attributes.size(), isDirectory, isDirectory ? 0 : 1,
                isDirectory ? 0 : BLOCK_SIZE, attributes.lastModifiedTime().toMillis(), 0, permission, userName,
                "supergroup", makeQualified(path));
    }

    @Override
    public FileStatus[] listStatus(Path path) throws IOException {
        FileStatus status = getFileStatus(path);
        if (!status.isDirectory()) {
            return new FileStatus[] {status};
        }
        String[] names = resolve(path).toFile().list();
        if (names == null) {
            throw new IOException("cannot list " + path);
        }
        Arrays.sort(names);
        List<FileStatus> children = new ArrayList<>();
        for (String name : names) {
            children.add(getFileStatus(new Path(status.getPath(), new Path(null, null, name))));
        }
        return children.toArray(new FileStatus[0]);
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        if (getFileStatus(path).isDirectory()) {
            throw new FileNotFoundException("Path is not a file: " + path);
        }
        return localFileSystem.open(toLocalPath(path), bufferSize);
    }

    @Override
    public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite, int bufferSize,
            short replication, long blockSize, Progressable progress) throws IOException {
        if (Files.isDirectory(resolve(path)) || !overwrite && exists(path)) {
            throw new FileAlreadyExistsException(path + " already exists");
        }
        mkdirs(makeQualified(path).getParent());
        return new FSDataOutputStream(
                new BufferedOutputStream(Files.newOutputStream(resolve(path)), bufferSize), statistics);
    }

    @Override
    public FSDataOutputStream append(Path path, int bufferSize, Progressable progress) throws IOException {
        return localFileSystem.append(toLocalPath(path), bufferSize, progress);
    }

    @Override
    public boolean mkdirs(Path path, FsPermission permission) throws IOException {
        Files.createDirectories(resolve(path));
        return true;
    }

    /** As on HDFS, moves the source into a destination that is a directory, and never replaces a file. */
    @Override
    public boolean rename(Path source, Path destination) throws IOException {
        java.nio.file.Path sourceFile = resolve(source);
        java.nio.file.Path target = resolve(destination);
        if (sourceFile.equals(root) || !Files.exists(sourceFile)) {
            return false;
        }
        if (Files.isDirectory(target)) {
            target = target.resolve(sourceFile.getFileName());
        }
        if (target.equals(sourceFile)) {
            return true;
        }
        if (Files.exists(target) || !Files.isDirectory(target.getParent()) || target.startsWith(sourceFile)) {
            return false;
        }
        Files.move(sourceFile, target);
        return true;
    }

    @Override
    public boolean delete(Path path, boolean recursive) throws IOException {
        return !resolve(path).equals(root) && localFileSystem.delete(toLocalPath(path), recursive);
    }

    @Override
    @Deprecated
    public long getDefaultBlockSize() {
        return BLOCK_SIZE;
    }

    private Path toLocalPath(Path path) throws IOException {
        return new Path(resolve(path).toUri());
    }

    /** Returns the local file of a path. Rejects the names and symbolic links that could lead out of the root. */
    private java.nio.file.Path resolve(Path path) throws IOException {
        java.nio.file.Path file = root;
        for (String name : makeQualified(path).toUri().getPath().split("/")) {
            if (name.isEmpty()) {
                continue;
            }
            java.nio.file.Path child = file.resolve(name).normalize();
            if (!file.equals(child.getParent())) {
                throw new IOException("Invalid path name " + path);
            }
            if (Files.isSymbolicLink(child)) {
                throw new IOException(path + " contains a symbolic link, which the emulated HDFS does not follow");
            }
            file = child;
        }
        return file;
    }
}
