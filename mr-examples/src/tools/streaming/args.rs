//! The options of `mapred streaming`, beside mr's own flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Arg;
use mr_core::cli::JobArgs;

const AFTER_HELP: &str =
    "Hadoop's spelling with one dash works too, and the options may come in any order.

Example:
  mr streaming -files map.py,reduce.py -input logs -output out \\
      -mapper map.py -combiner reduce.py -reducer reduce.py";

/// Run a Hadoop Streaming job, whose mapper and reducer are commands in any language
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, mut_args = adapt)]
pub struct Args {
    /// Files, directories or globs, between commas or apart; - is standard input
    #[arg(long, value_name = "PATH", required = true, num_args = 1..)]
    pub(super) input: Vec<String>,
    /// The command that maps each split [default: the identity]
    #[arg(long, value_name = "COMMAND")]
    pub(super) mapper: Option<String>,
    /// The command that each map task's sorted output goes through
    #[arg(long, value_name = "COMMAND")]
    pub(super) combiner: Option<String>,
    /// The command that reduces each partition, NONE, or aggregate [default: the identity]
    #[arg(long, value_name = "COMMAND")]
    pub(super) reducer: Option<String>,
    /// The number of part files; with 0 the mappers write them [default: 1]
    #[arg(long = "numReduceTasks", value_name = "N")]
    pub(super) reduce_tasks: Option<usize>,
    /// Files to put in the commands' working directory, each under its own name or NAME
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',', num_args = 1..)]
    #[arg(aliases = ["file", "cacheFile"])]
    pub(super) files: Vec<String>,
    /// Archives to unpack there: zip, jar, tar, tar.gz or tgz
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',', num_args = 1..)]
    #[arg(alias = "cacheArchive")]
    pub(super) archives: Vec<String>,
    /// Set a variable for the commands
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub(super) cmdenv: Vec<(String, String)>,
    /// Set a property of Hadoop's, or one for the commands to read
    #[arg(short = 'D', long = "jobconf", value_name = "NAME=VALUE", value_parser = pair)]
    pub(super) properties: Vec<(String, String)>,
    /// HashPartitioner or KeyFieldBasedPartitioner
    #[arg(long, value_name = "CLASS")]
    pub(super) partitioner: Option<String>,
    /// TextInputFormat, KeyValueTextInputFormat, NLineInputFormat, SequenceFileInputFormat or
    /// SequenceFileAsTextInputFormat
    #[arg(long, value_name = "CLASS")]
    pub(super) inputformat: Option<String>,
    /// TextOutputFormat, SequenceFileOutputFormat or NullOutputFormat
    #[arg(long, value_name = "CLASS")]
    pub(super) outputformat: Option<String>,
    /// Make no empty part files
    #[arg(long = "lazyOutput")]
    pub(super) lazy_output: bool,

    #[arg(long, hide = true, value_parser = ["text"])]
    io: Option<String>,
    #[arg(long, hide = true, alias = "dfs")]
    pub(super) fs: Option<String>,
    /// These change no result.
    #[arg(long, hide = true, aliases = ["jt", "mapdebug", "reducedebug", "tokenCacheFile"])]
    libjars: Vec<String>,
    #[arg(long, hide = true, alias = "debug", action = clap::ArgAction::Count)]
    verbose: u8,
    #[arg(long, hide = true, alias = "additionalconfspec")]
    #[arg(value_parser = |_: &str| Err::<String, _>("it is not read; give each property with -D"))]
    conf: Option<String>,
    #[arg(long, hide = true)]
    #[arg(value_parser = |_: &str| Err::<String, _>("mr has no such Java class"))]
    inputreader: Option<String>,

    #[command(flatten)]
    pub(super) common: JobArgs,
}

/// Fits the flags of every job to this one.
fn adapt(flag: Arg) -> Arg {
    const STRAY: &str = "it belongs to no option; put quotes around a command that has spaces";
    match flag.get_id().as_str() {
        "inputs" => flag
            .required(false)
            .hide(true)
            .value_name("WORD")
            .value_parser(|_: &str| Err::<PathBuf, _>(STRAY)),
        "output" => flag.help("The directory to create"),
        // That of Hadoop's local mode. A mapper that skips a header loses a line of each split.
        "split_size" => flag.default_value("32M").help("The most input of one mapper"),
        "separator" | "literal_quotes" | "reducers" | "output_format" | "compress" => {
            flag.hide(true)
        }
        _ => flag,
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err("expected NAME=VALUE"),
    }
}

/// Gives the options in a call of `mr streaming` a second dash, since `-input` would otherwise read
/// as five short flags. Any other command line stays as it is.
pub fn respell(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<_> = words.into_iter().collect();
    if words.get(1).is_none_or(|word| word != "streaming") {
        return words;
    }
    let is_option = |name: &&str| {
        name.len() > 1 && !name.starts_with('D') && name.bytes().all(|it| it.is_ascii_alphabetic())
    };
    for index in 2..words.len() {
        let name = words[index].to_str().and_then(|word| word.strip_prefix('-')).filter(is_option);
        if let Some(name) = name.filter(|_| words[index - 1] != "--spark-arg") {
            words[index] = format!("--{}", if name == "info" { "help" } else { name }).into();
        }
    }
    words
}
