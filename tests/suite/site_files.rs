//! `-conf` with the files that real clusters have.

use mr_tests::Sandbox;

const SEPARATOR_KEY: &str = "mapreduce.output.textoutputformat.separator";

fn format_property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}

fn create_sandbox_with_site_file(content: &str) -> Sandbox {
    let sandbox = Sandbox::from_script("put in 'up a'");
    let namespace = "xmlns:xi='http://www.w3.org/2001/XInclude'";
    sandbox.write("conf/site.xml", format!("<configuration {namespace}>{content}</configuration>"));
    sandbox
}

#[test]
fn the_codec_class_is_ignored_unless_output_is_compressed() {
    let key = "mapreduce.output.fileoutputformat.compress";
    let sandbox =
        create_sandbox_with_site_file(&format_property(&format!("{key}.codec"), "com.hadoop.compression.lzo.LzoCodec"));
    sandbox.run("kv-text -conf conf/site.xml in -").assert_stdout("up\t1\n");
    sandbox
        .run(&format!("kv-text -conf conf/site.xml -D{key}=true in out"))
        .assert_failure(&["LzoCodec", "SnappyCodec"]);

    let sandbox = create_sandbox_with_site_file(&format_property(
        &format!("{key}.codec"),
        "org.apache.hadoop.io.compress.SnappyCodec",
    ));
    sandbox.run(&format!("kv-text -conf conf/site.xml -D{key}=true in out")).assert_success();
    assert_eq!(sandbox.list_names("out"), "_SUCCESS part-r-00000.snappy");
}

#[test]
fn missing_local_directories_are_skipped() {
    for directories in
        ["${hadoop.tmp.dir}/mapred/nowhere", "/no/disk1,/no/disk2", "${yarn.nodemanager.local-dirs}", "in"]
    {
        let sandbox = create_sandbox_with_site_file(&format_property("mapreduce.cluster.local.dir", directories));
        let outcome = sandbox.run("kv-text -conf conf/site.xml -Dmr.shuffle.memory.bytes=1 in -");
        outcome.assert_stdout("up\t1\n").assert_stderr_contains("no directory that can be written");
    }
}

#[test]
fn hadoop_tmp_dir_has_hadoops_default() {
    let sandbox = create_sandbox_with_site_file(&format_property(SEPARATOR_KEY, " ${hadoop.tmp.dir} "));
    sandbox.run_script("USER=me kv-text -conf conf/site.xml in -").assert_stdout("up /tmp/hadoop-me 1\n");
    sandbox.run("kv-text -conf conf/site.xml -Dhadoop.tmp.dir=/t in -").assert_stdout("up /t 1\n");
}

#[test]
fn xml_is_read_in_its_declared_encoding() {
    let sandbox =
        create_sandbox_with_site_file(&format!("<!-- 配置 --><property/>{}", format_property(SEPARATOR_KEY, "北")));
    for encoding in ["GBK", "GB2312", "UTF-16", "UTF-16BE", "UTF-8"] {
        let script = format!(
            r#"echo "<?xml version='1.0' encoding='{encoding}'?>" | cat - conf/site.xml | iconv -f UTF-8 -t {encoding} >x
               kv-text -conf x in -"#
        );
        sandbox.run_script(&script).assert_stdout("up北1\n");
    }
    sandbox
        .run_script("iconv -f UTF-8 -t GBK conf/site.xml >x; kv-text -conf x in -")
        .assert_failure(&["-conf x", "not valid UTF-8"]);
}

#[test]
fn includes_resolve_relative_to_the_including_file() {
    let fallback = format!("<xi:fallback>{}</xi:fallback>", format_property(SEPARATOR_KEY, "?"));
    let sandbox = create_sandbox_with_site_file(&format!("<xi:include href='more.xml'>{fallback}</xi:include>"));
    sandbox.run("kv-text -conf conf/site.xml in -").assert_stdout("up?1\n");
    sandbox.write("conf/more.xml", format!("<configuration>{}</configuration>", format_property(SEPARATOR_KEY, "=")));
    sandbox.run("kv-text -conf conf/site.xml in -").assert_stdout("up=1\n");
    sandbox.write("conf/more.xml", sandbox.read("conf/site.xml"));
    sandbox.run("kv-text -conf conf/site.xml in -").assert_failure(&["circular include"]);
}

#[test]
fn an_external_entity_is_included() {
    let sandbox = create_sandbox_with_site_file("");
    sandbox
        .write("conf/site.xml", "<!DOCTYPE c [<!ENTITY more SYSTEM 'more.xml'>]><configuration>&more;</configuration>");
    sandbox.run("kv-text -conf conf/site.xml in -").assert_failure(&["cannot include more.xml"]);
    sandbox.write("conf/more.xml", format_property(SEPARATOR_KEY, "="));
    sandbox.run("kv-text -conf conf/site.xml in -").assert_stdout("up=1\n");
}

#[test]
fn only_regular_local_files_are_included() {
    let run_with_include = |href: &str| {
        create_sandbox_with_site_file(&format!("<xi:include href='{href}'/>")).run("kv-text -conf conf/site.xml in -")
    };
    run_with_include("http://localhost/more.xml").assert_failure(&["only local files"]);
    run_with_include(".").assert_failure(&["not a regular file"]);
    if cfg!(windows) {
        run_with_include(r"\\localhost\share\more.xml").assert_failure(&["only local files"]);
    }
}
