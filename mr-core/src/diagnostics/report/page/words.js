// Everything that the page says, in English and Chinese. `facts` are a job's figures, from report.rs.

const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  while (bytes >= 1024 ** (unit + 1) && unit + 1 < units.length) unit++;
  return unit === 0 ? `${bytes} B` : `${(bytes / 1024 ** unit).toFixed(1)} ${units[unit]}`;
}

function duration(nanos) {
  const [unit, name] = nanos >= 1e9 ? [1e9, "s"] : nanos >= 1e5 ? [1e6, "ms"] : [1e3, "µs"];
  return `${Number((nanos / unit).toPrecision(3))} ${name}`;
}

/** `1 file`, `2 files`. */
const some = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

const ENGLISH = {
  code: "en",
  otherLanguage: "中文",
  title: (name) => `${name}: MapReduce report`,
  light: "Light",
  dark: "Dark",
  back: "← Back",
  next: "Next →",
  whole: "All phases",
  job: (step, name) => `Step ${step}: ${name}`,
  roundsLeftOut: (rounds) => `… ${some(rounds, "round")} not shown`,
  invitation: (isComplete) =>
    `${isComplete ? "Every record of this job is shown." : "Some of this job's records are shown."} ` +
    "Press Next or → to step through the phases, or select a record to see its key's path.",
  path: (key) => `The path of the key ${key}. Esc clears it.`,
  pathOfOtherJob: (key, step) => `The path of step ${step}'s key ${key} through this job. Esc clears it.`,
  pathNotShown: (key, step) => `No record shown for this job is on the path of step ${step}'s key ${key}. Esc clears it.`,

  output: (facts) =>
    `${some(facts.outputRecords, facts.outputNoun)} in ` +
    (facts.printsOutput ? `${some(facts.outputFiles, "part")}, on standard output` : some(facts.outputFiles, "file")),
  sampleOfInput: (inputs, facts) =>
    `A sample: ${number(inputs)} of ${some(facts.mapIn, facts.inputNoun)}, and some of the map output. ` +
    "The totals are those of the whole job. --trace-key KEY follows any key.",
  followed: ({ key, records }, shown) =>
    `Following the key ${key}: ${shown < records ? `a sample of ${number(shown)} of its ` : ""}${some(records, "record")}.`,
  notFound: ({ key, suggestions }) =>
    `No mapper wrote the key ${key}.${suggestions.length ? ` Try a key such as ${suggestions.join(" or ")}` : ""}`,
  followedOutput: (inputs, facts) =>
    `Following the previous job's displayed output: ${number(inputs)} of ${some(facts.mapIn, facts.inputNoun)}. ` +
    "The totals are those of the whole job.",
  scriptOutput: (facts) =>
    "A script's output cannot be attributed to its input, so no input record is linked to a key." +
    (facts.reducers
      ? " An output line is linked to a key if it starts with the key and a field separator, " +
        "or has a single field that starts with the key and a space."
      : "") +
    (facts.hasUnmatchedScriptOutput ? " No output line matched." : ""),
  namedOutputs: (outputs) =>
    outputs.length ? `; named outputs: ${outputs.map(([name, records]) => `${number(records)} to ${name}`).join(", ")}` : "",

  groupedBy: ({ groupedFields }) =>
    groupedFields ? `the key's first ${groupedFields === 1 ? "field" : `${groupedFields} fields`}` : "the key",
  partitionRule: (facts) =>
    ({
      oneReducer: "to a single reducer",
      totalOrder: `to ${facts.reducers} reducers by key range (a total order)`,
      partitioner: `to ${facts.reducers} reducers by the job's partitioner`,
      valuePartitioner: `to ${facts.reducers} reducers by the job's partitioner, which also reads the value`,
      hash: `to ${facts.reducers} reducers by the hash of ${ENGLISH.groupedBy(facts)}`,
    })[facts.partitionRule],

  stages: {
    input: {
      name: "Input",
      summary: (facts) => `${some(facts.inputFiles, "file")}, ${size(facts.inputBytes)}, in ${some(facts.splits, "split")}`,
      sentence: (facts) =>
        `The input, ${some(facts.mapIn, facts.inputNoun)} in ${some(facts.inputFiles, "file")}, ` +
        `was divided into ${some(facts.splits, "split")}, with one map task for each split.`,
    },
    map: {
      name: "Map",
      summary: (facts) =>
        `${some(facts.mapIn, facts.inputNoun)} in, ${some(facts.mapOut, "record")} out` +
        (facts.skipped ? `, ${some(facts.skipped, "bad record")} skipped` : "") +
        ENGLISH.namedOutputs(facts.mapNamedOutputs),
      sentence: (facts) =>
        `The mappers read ${some(facts.mapIn, facts.inputNoun)} and wrote ${some(facts.mapOut, "key-value pair")}` +
        `${facts.reducers ? "" : " to the default output"}${ENGLISH.namedOutputs(facts.mapNamedOutputs)}.` +
        (facts.reducers ? "" : " A map-only job has no shuffle."),
    },
    combine: {
      name: "Combine",
      summary: (facts) => `${some(facts.combineIn, "record")} in, ${number(facts.combineOut)} out`,
      sentence: (facts) =>
        facts.combineIn === facts.combineGroups && !facts.isSpillCombiner
          ? "No key occurred twice within a sorted run, so the combiner was not called."
          : `On the map side, the combiner read ${some(facts.combineIn, "record")} in ${some(facts.combineGroups, "group")} ` +
            `and wrote ${some(facts.combineOut, "record")}.`,
    },
    shuffle: {
      name: "Shuffle",
      summary: (facts) => `${some(facts.reduceIn, "record")} into ${some(facts.groups, "group")}`,
      sentence: (facts) =>
        `The records went ${ENGLISH.partitionRule(facts)}, and were sorted and grouped ` +
        `into ${some(facts.groups, "group")} by ${ENGLISH.groupedBy(facts)}.`,
    },
    reduce: {
      name: "Reduce",
      summary: (facts) => `${some(facts.groups, "group")} in, ${some(facts.reduceOut, "record")} out${ENGLISH.namedOutputs(facts.reduceNamedOutputs)}`,
      sentence: (facts) =>
        facts.isIdentityReducer
          ? `The job sets no reducer, so the identity reducer wrote its ${some(facts.reduceOut, "record")} unchanged, in order.`
          : `The reducer ${facts.isPiped ? "script read its partition's records in key order" : "was called once for each group"}, and the job's output is ${ENGLISH.output(facts)}.`,
    },
  },

  // The titles of boxes and the remarks of nodes, as flow.rs names them.
  file: (name) => name,
  mapper: (kind, partFile) => `mapper${kind ? ` ${kind}` : ""}${partFile ? ` → ${partFile}` : ""}`,
  run: (run) => `sorted run ${run}`,
  reducer: (partition) => `reducer ${partition}`,
  values: (values) => `(${some(values, "value")})`,
  combined: (inputs, outputs) => `(${some(inputs, "value")} in, ${outputs ? `${number(outputs)} out` : "no record with this key"})`,
  noRecordWithKey: () => "(no record with this key)",
  more: (count, noun) => `… ${some(count, `more ${noun}`)}`,
  omitted: (amounts) => `… not shown: ${amounts.map(([count, noun]) => some(count, noun)).join(", ")}`,
  noInput: () => "(no input)",
  nothing: () => "(nothing)",

  legend: "Legend",
  symbols: {
    offset: "the record's byte offset in its file",
    pair: "a key and its value; one colour for each key",
    fields: "the fields of a tuple or struct",
    list: "a key's values",
    call: "one call of the combiner, and its result",
    tab: "a tab",
    unit: "no value (NullWritable)",
    empty: "empty text, or None",
    cut: "omitted records or truncated text",
    escape: "an invisible character, escaped",
  },

  overview: "Summary",
  flow: "Data flow",
  slowestReducer: "Slowest reducer",
  slowestReducerSummary: ({ partition, value, mean }, facts) =>
    `reducer ${partition}: ${duration(value)}${facts.reducers > 1 ? `; the mean is ${duration(mean)}` : ""}`,
  largestReducer: "Largest reducer",
  largestReducerSummary: ({ partition, value, mean }, facts) =>
    `reducer ${partition}: ${some(value, "input record")}${facts.runsCombiner ? " after the combiner" : ""}` +
    (facts.reducers > 1 ? `; the mean is ${number(mean)}` : ""),

  timeline: "Time",
  timelineSummary: (threads, drawn) =>
    `${some(threads, "thread")}${drawn < threads ? `, of which ${drawn} are drawn` : ""}; ` +
    "the height of a colour is its share of the time",
  phases: {
    splits: { name: "splits", describe: () => "list the input and compute its splits" },
    check: { name: "check", describe: () => "--check" },
    setup: { name: "setup", describe: () => "job setup" },
    map: {
      name: "map",
      describe: (facts) => `read, map${facts.runsCombiner ? ", combine" : ""} and ${facts.reducers ? "sort" : "write"}`,
    },
    merge: { name: "merge", describe: () => "intermediate merge passes" },
    reduce: { name: "reduce", describe: () => "merge, reduce and write" },
    commit: {
      name: "commit",
      describe: (facts) =>
        facts.printsOutput ? "none for standard output" : `${facts.syncsOutput ? "sync and rename" : "rename"} the output`,
    },
  },
  thread: (thread) => (thread ? `thread ${thread}` : "output"),
  works: ["read and map", "sort", "sort and spill", "merge", "reduce", "write"],

  hottest: "Hot keys",
  hottestSummary: (facts) => `Map output records, before any combiner, counted exactly by ${ENGLISH.groupedBy(facts)}`,
  partitions: "Partitions",
  partitionsSummary: (facts, isShared) =>
    `Reduce input records${facts.runsCombiner ? ", counted after the combiner" : ""}. ` +
    `They went ${ENGLISH.partitionRule(facts)}.${isShared ? " A bar is the mean of its reducers." : ""}`,
  reducerTimes: "Reducer time",
  reducerTimesSummary: ({ partition }, facts) =>
    "Time in setup, reduce and cleanup, summed over threads." + (facts.reducers > 1 ? ` The slowest is reducer ${partition}.` : ""),
  reducers: (first, last) => `reducers ${first}–${last}`,
  meanAndMost: (mean, most) => `mean ${mean}, max ${most}`,
  amount: some,
  files: "Output",
  filesSummary: (facts) => `${ENGLISH.output(facts)}; sizes are before compression`,
  spills: "Spills",
  spillsSummary: (facts) =>
    facts.spilledRecords
      ? `The map output was divided into ${some(facts.runs, "sorted run")}. In all passes, ` +
        `${some(facts.spilledRecords, "record")} (${size(facts.spilledBytes)}) were spilled to disk.`
      : `The map output was divided into ${some(facts.runs, "sorted run")}, and nothing was spilled to disk.`,
  counters: "Counters",
};

const MEASURE_WORDS = {
  line: "行", record: "条记录", file: "个文件", split: "个切片", group: "组", reducer: "个 Reducer",
  "input line": "行输入", "input record": "条输入记录", "output record": "条输出记录",
  "map output record": "条 Map 输出记录", "named output record": "条命名输出记录",
};

/** A number with the measure word that its noun takes. */
const measured = (value, noun) =>
  `${number(value)} ${MEASURE_WORDS[noun]}`;

const CHINESE = {
  code: "zh-CN",
  otherLanguage: "English",
  title: (name) => `${name}：MapReduce 运行报告`,
  light: "浅色",
  dark: "深色",
  back: "← 上一步",
  next: "下一步 →",
  whole: "全部阶段",
  job: (step, name) => `作业 ${step}：${name}`,
  roundsLeftOut: (rounds) => `……省略 ${number(rounds)} 轮`,
  invitation: (isComplete) =>
    `图中是本作业的${isComplete ? "全部" : "部分"}记录。点“下一步”或按 → 键，可逐个阶段演示；点一条记录，可查看它的 key 的去向。`,
  pathOfOtherJob: (key, step) => `正在查看作业 ${step} 的 key ${key} 在本作业中的路径，按 Esc 键取消。`,
  pathNotShown: (key, step) => `作业 ${step} 的 key ${key} 的路径不经过本作业图中的记录，按 Esc 键取消。`,
  path: (key) => `正在查看 ${key} 的去向，按 Esc 键取消。`,

  output: (facts) =>
    `共 ${measured(facts.outputRecords, facts.outputNoun)}，` +
    (facts.printsOutput ? "写到标准输出" : `写入 ${measured(facts.outputFiles, "file")}`),
  sampleOfInput: (inputs, facts) =>
    `输入共 ${measured(facts.mapIn, facts.inputNoun)}，图中只抽取了 ${measured(inputs, facts.inputNoun)}及部分 Map 输出；` +
    "各项总数仍按全部数据统计。用 --trace-key KEY 可以跟踪任意一个 key。",
  followed: ({ key, records }, shown) =>
    `正在跟踪 ${key}：共 ${measured(records, "record")}${shown < records ? `，图中显示其中 ${number(shown)} 条` : ""}。`,
  notFound: ({ key, suggestions }) =>
    `Mapper 没有输出过 ${key} 这个 key。${suggestions.length ? `可以试试：${suggestions.join("、")}` : ""}`,
  followedOutput: (inputs, facts) =>
    `输入共 ${measured(facts.mapIn, facts.inputNoun)}，图中跟踪上一个作业显示的输出，共 ${measured(inputs, facts.inputNoun)}；` +
    "各项总数仍按全部数据统计。",
  scriptOutput: (facts) =>
    "脚本的输出无法对应到它的输入，所以输入记录不与 key 相连。" +
    (facts.reducers ? "输出行以 key 加字段分隔符开头，或者只有一个字段且以 key 加空格开头时，才与该 key 相连。" : "") +
    (facts.hasUnmatchedScriptOutput ? "没有输出行符合这个条件。" : ""),
  namedOutputs: (outputs) =>
    outputs.length ? `；命名输出：${outputs.map(([name, records]) => `${name} ${number(records)} 条`).join("，")}` : "",

  groupedBy: ({ groupedFields }) =>
    groupedFields ? ` key 的${groupedFields === 1 ? "第一" : `前 ${groupedFields} `}个字段` : " key ",
  partitionRule: (facts) =>
    ({
      oneReducer: "全部交给同一个 Reducer",
      totalOrder: `按 key 的范围分给 ${facts.reducers} 个 Reducer（全排序）`,
      partitioner: `由自定义 Partitioner 分给 ${facts.reducers} 个 Reducer`,
      valuePartitioner: `由自定义 Partitioner 根据 key 和 value 分给 ${facts.reducers} 个 Reducer`,
      hash: `按${CHINESE.groupedBy(facts)}的哈希值分给 ${facts.reducers} 个 Reducer`,
    })[facts.partitionRule],

  stages: {
    input: {
      name: "输入",
      summary: (facts) => `${measured(facts.inputFiles, "file")}，${size(facts.inputBytes)}，${measured(facts.splits, "split")}`,
      sentence: (facts) =>
        `输入的 ${measured(facts.inputFiles, "file")}共有 ${measured(facts.mapIn, facts.inputNoun)}，` +
        `被分成 ${measured(facts.splits, "split")}，每个切片交给一个 Mapper 处理。`,
    },
    map: {
      name: "Map 阶段",
      summary: (facts) =>
        `读入 ${measured(facts.mapIn, facts.inputNoun)}，输出 ${measured(facts.mapOut, "record")}` +
        (facts.skipped ? `，跳过 ${number(facts.skipped)} 条坏记录` : "") +
        CHINESE.namedOutputs(facts.mapNamedOutputs),
      sentence: (facts) =>
        `Mapper 读入 ${measured(facts.mapIn, facts.inputNoun)}，${facts.reducers ? "输出" : "向默认输出写出"}了 ` +
        `${number(facts.mapOut)} 个键值对${CHINESE.namedOutputs(facts.mapNamedOutputs)}。` +
        (facts.reducers ? "" : "只有 Map 的作业没有 Shuffle。"),
    },
    combine: {
      name: "Combine 阶段",
      summary: (facts) => `读入 ${measured(facts.combineIn, "record")}，输出 ${number(facts.combineOut)} 条`,
      sentence: (facts) =>
        facts.combineIn === facts.combineGroups && !facts.isSpillCombiner
          ? "每个有序段里都没有重复的 key，所以没有调用 Combiner。"
          : `Combiner 在 Map 端读入 ${measured(facts.combineIn, "record")}（共 ${measured(facts.combineGroups, "group")}），` +
            `输出 ${measured(facts.combineOut, "record")}。`,
    },
    shuffle: {
      name: "Shuffle 阶段",
      summary: (facts) => `${measured(facts.reduceIn, "record")}，分成 ${measured(facts.groups, "group")}`,
      sentence: (facts) =>
        `记录${CHINESE.partitionRule(facts)}，排序后再按${CHINESE.groupedBy(facts)}分组，共 ${measured(facts.groups, "group")}。`,
    },
    reduce: {
      name: "Reduce 阶段",
      summary: (facts) => `读入 ${measured(facts.groups, "group")}，输出 ${measured(facts.reduceOut, "record")}${CHINESE.namedOutputs(facts.reduceNamedOutputs)}`,
      sentence: (facts) =>
        facts.isIdentityReducer
          ? `作业没有设置 Reducer，默认的 Reducer 把排好序的 ${measured(facts.reduceOut, "record")}原样写出。`
          : `${facts.isPiped ? "Reducer 脚本按 key 的顺序读入本分区的记录" : "每组数据调用一次 reduce 方法"}，最终结果${CHINESE.output(facts)}。`,
    },
  },

  file: (name) => name,
  mapper: (kind, partFile) => `Mapper${kind ? ` ${kind}` : ""}${partFile ? ` → ${partFile}` : ""}`,
  run: (run) => `有序段 ${run}`,
  reducer: (partition) => `Reducer ${partition}`,
  values: (values) => `（共 ${number(values)} 个 value）`,
  combined: (inputs, outputs) => `（读入 ${number(inputs)} 个 value，${outputs ? `输出 ${number(outputs)} 个` : "没有输出这个 key 的记录"}）`,
  noRecordWithKey: () => "（没有输出这个 key 的记录）",
  more: (count, noun) => `……还有 ${measured(count, noun)}`,
  omitted: (amounts) => `……未显示：${amounts.map(([count, noun]) => measured(count, noun)).join("，")}`,
  noInput: () => "（无输入）",
  nothing: () => "（无输出）",

  legend: "图例",
  symbols: {
    offset: "这条记录在文件中的字节偏移量",
    pair: "键值对，key 相同则颜色相同",
    fields: "元组或结构体的各个字段",
    list: "同一个 key 的一组 value",
    call: "Combiner 的一次调用及其结果",
    tab: "制表符",
    unit: "空值（NullWritable）",
    empty: "空字符串或 None",
    cut: "省略的记录或截断的文本",
    escape: "转义后的不可见字符",
  },

  overview: "概要",
  flow: "数据流",
  slowestReducer: "最慢的 Reducer",
  slowestReducerSummary: ({ partition, value, mean }, facts) =>
    `Reducer ${partition}：${duration(value)}${facts.reducers > 1 ? `；平均 ${duration(mean)}` : ""}`,
  largestReducer: "输入最多的 Reducer",
  largestReducerSummary: ({ partition, value, mean }, facts) =>
    `Reducer ${partition}：${measured(value, "input record")}${facts.runsCombiner ? "（经过 Combiner 之后）" : ""}` +
    (facts.reducers > 1 ? `；平均 ${number(mean)} 条` : ""),

  timeline: "耗时",
  timelineSummary: (threads, drawn) =>
    `共 ${threads} 个线程${drawn < threads ? `，图中画出 ${drawn} 个` : ""}；色块的高度表示这项工作所占的时间比例`,
  phases: {
    splits: { name: "切片", describe: () => "列出输入文件并计算切片" },
    check: { name: "检查", describe: () => "--check" },
    setup: { name: "准备", describe: () => "作业初始化" },
    map: {
      name: "Map",
      describe: (facts) => `读取、map${facts.runsCombiner ? "、局部汇总" : ""}，然后${facts.reducers ? "排序" : "写出"}`,
    },
    merge: { name: "归并", describe: () => "把过多的有序段先归并成少数几个" },
    reduce: { name: "Reduce", describe: () => "归并、reduce 和写出" },
    commit: {
      name: "提交",
      describe: (facts) =>
        facts.printsOutput ? "标准输出无需提交" : `把输出${facts.syncsOutput ? "同步到磁盘，并" : ""}改为正式名称`,
    },
  },
  thread: (thread) => (thread ? `线程 ${thread}` : "输出"),
  works: ["读取和 map", "排序", "排序并溢写", "归并", "reduce", "写出"],

  hottest: "热点 key",
  hottestSummary: (facts) => `Map 输出的记录数（经过 Combiner 之前），按${CHINESE.groupedBy(facts)}精确统计`,
  partitions: "分区",
  partitionsSummary: (facts, isShared) =>
    `Reduce 输入的记录数${facts.runsCombiner ? "（经过 Combiner 之后）" : ""}。` +
    `记录${CHINESE.partitionRule(facts)}。${isShared ? "每根横条是这些 Reducer 的平均值。" : ""}`,
  reducerTimes: "Reducer 耗时",
  reducerTimesSummary: ({ partition }, facts) =>
    "setup、reduce 和 cleanup 的耗时，各线程累加。" + (facts.reducers > 1 ? `最慢的是 Reducer ${partition}。` : ""),
  reducers: (first, last) => `Reducer ${first}–${last}`,
  meanAndMost: (mean, most) => `平均 ${mean}，最多 ${most}`,
  amount: measured,
  files: "输出文件",
  filesSummary: (facts) => `${CHINESE.output(facts)}；大小按压缩前计算`,
  spills: "溢写",
  spillsSummary: (facts) =>
    `Map 的输出排成了 ${number(facts.runs)} 个有序段，` +
    (facts.spilledRecords
      ? `各轮累计向磁盘溢写 ${measured(facts.spilledRecords, "record")}（${size(facts.spilledBytes)}）。`
      : "全部留在内存中，没有溢写。"),
  counters: "计数器",
};

/** The language that the page is in. */
let words = navigator.language.startsWith("zh") ? CHINESE : ENGLISH;

/** Says what flow.rs has named as `[name, arguments…]`. */
const say = ([name, ...details]) => words[name](...details);
