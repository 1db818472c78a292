//! Tests recovery from connection failures, and the release of clients, through a loopback proxy to the name node.

use std::{
    io,
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;
use mr_io::{
    fs::{FsPath, OpenedFile, RemoteFile},
    sync::lock,
};

use super::{resolver::PathResolver, test_directory::TestDirectory};

/// More connections than hdfs-native attempts for one call.
const FAILED_CONNECTION_COUNT: usize = 6;

struct NameNodeProxy {
    uri: String,
    state: Arc<Mutex<ProxyState>>,
}

#[derive(Default)]
struct ProxyState {
    /// The client side of each open connection.
    connections: Vec<Arc<TcpStream>>,
    /// The number of new connections that are still to be closed without a response.
    remaining_failure_count: usize,
}

impl NameNodeProxy {
    fn start(test_directory: &TestDirectory) -> Self {
        let name_node =
            test_directory.root.file_system.prefix().strip_prefix("hdfs://").expect("the test cluster runs").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let uri = format!("hdfs://{}{}", listener.local_addr().unwrap(), test_directory.root.path.display());
        let proxy = Self { uri, state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                let (state, name_node) = (state.clone(), name_node.clone());
                thread::spawn(move || forward_connection(Arc::new(client.unwrap()), &name_node, &state));
            }
        });
        proxy
    }

    /// Closes the open connections, and the next [`FAILED_CONNECTION_COUNT`] new ones.
    fn start_outage(&self) {
        let mut state = lock(&self.state);
        state.remaining_failure_count = FAILED_CONNECTION_COUNT;
        for connection in &state.connections {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

fn forward_connection(client: Arc<TcpStream>, name_node: &str, state: &Mutex<ProxyState>) {
    {
        let mut state = lock(state);
        if state.remaining_failure_count > 0 {
            state.remaining_failure_count -= 1;
            return;
        }
        state.connections.push(client.clone());
    }
    let server = TcpStream::connect(name_node).unwrap();
    let copy_until_closed = |mut source: &TcpStream, mut destination: &TcpStream| {
        let _ = io::copy(&mut source, &mut destination);
        let _ = destination.shutdown(Shutdown::Both);
    };
    thread::scope(|scope| {
        scope.spawn(|| copy_until_closed(&server, &client));
        copy_until_closed(&client, &server);
    });
    lock(state).connections.retain(|connection| !Arc::ptr_eq(connection, &client));
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(15);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(Duration::from_millis(100));
    }
}

fn open_remote_file(fs_path: &FsPath) -> Box<dyn RemoteFile> {
    let OpenedFile::Remote(file) = fs_path.file_system.open(&fs_path.path).unwrap() else { panic!("not on HDFS") };
    file
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn a_listing_resumes_after_a_name_node_outage() {
    // One response holds 1000 entries. The name node sorts non-ASCII names first.
    let names = (0..600).flat_map(|index| [format!("a{index}"), format!("é{index}")]).sorted().collect_vec();
    let test_directory = TestDirectory::new(&[]);
    for name in &names {
        test_directory.write(&format!("{name}/"), b"");
    }
    let proxy = NameNodeProxy::start(&test_directory);
    let directory = PathResolver::default().locate(&proxy.uri).unwrap();
    for outage_index in [0, 10] {
        let mut entries = directory.list().unwrap().map(|entry| entry.unwrap().name.into_string().unwrap());
        let first_names = entries.by_ref().take(outage_index).collect_vec();
        proxy.start_outage();
        assert_eq!(first_names.into_iter().chain(entries).sorted().collect_vec(), names);
    }
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn each_read_operation_recovers_from_name_node_outage() {
    let test_directory = TestDirectory::new(&["file"]);
    let proxy = NameNodeProxy::start(&test_directory);
    let fs_path = PathResolver::default().locate(&proxy.uri).unwrap().join("file");
    proxy.start_outage();
    assert_eq!(fs_path.get_status().unwrap().unwrap().len, 4);
    proxy.start_outage();
    let file = open_remote_file(&fs_path);
    // The first read asks the name node whether block transfers are encrypted.
    proxy.start_outage();
    let mut bytes = [0; 4];
    file.read_exact_at(&mut bytes, 0).unwrap();
    assert_eq!(bytes, *b"file");
    proxy.start_outage();
    assert!(!file.is_under_construction().unwrap());
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn read_retry_does_not_switch_to_replacement_file() {
    let test_directory = TestDirectory::new(&["file"]);
    let fs_path = test_directory.root.join("file");
    let file = open_remote_file(&fs_path);
    fs_path.file_system.remove_file(&fs_path.path).unwrap();
    test_directory.write("file", b"next");
    // The data nodes serve the old block until the name node tells them to delete it.
    wait_until(|| {
        let mut bytes = [0; 4];
        let result = file.read_exact_at(&mut bytes, 0);
        match &result {
            Ok(()) => assert_eq!(bytes, *b"file"),
            Err(error) => assert!(error.to_string().contains("replaced"), "{error}"),
        }
        result.is_err()
    });
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn clients_of_earlier_configurations_close_their_connections() {
    let test_directory = TestDirectory::new(&[]);
    let proxy = NameNodeProxy::start(&test_directory);
    for round in 1..=8 {
        let mut path_resolver = PathResolver::default();
        path_resolver.conf.set(if round % 2 == 0 { "job.round" } else { "dfs.blocksize" }, format!("{round}m"));
        let directory = path_resolver.locate(&proxy.uri).unwrap();
        // A client that has written a file also runs a lease renewal task.
        let fs_path = directory.join(round.to_string());
        fs_path.file_system.create(&fs_path.path, false).unwrap().close().unwrap();
        directory.file_system.complete_files(&directory.path, false).unwrap();
        assert!(!open_remote_file(&fs_path).is_under_construction().unwrap());
    }
    // The latest client stays cached, with its two connections.
    wait_until(|| lock(&proxy.state).connections.len() <= 2);
}
