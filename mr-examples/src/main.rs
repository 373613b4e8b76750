//! The `mr` command.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use mr_core::{Result, cli};
use mr_examples::{examples::*, tools::*, tutorials::*};

const EXAMPLE: &str = "Example:
  mr word-count books/ -o counts --memory 256M
  mr cat counts

Exit status: 0 on success, 1 for a failed job, 2 for a wrong call. SIGHUP, SIGINT and SIGTERM\n\
cancel a job (129, 130, 143), unless it was started with them ignored, as by nohup.";

/// MapReduce jobs on files of any size, in fixed memory
#[derive(clap::Parser)]
#[command(name = "mr", version, after_help = EXAMPLE)]
enum Command {
    WordCount(word_count::Args),
    Sort(sort::Args),
    Dedup(dedup::Args),
    NearDedup(near_dedup::Args),
    Join(join::Args),
    SecondarySort(secondary_sort::Args),
    LogPartition(log_partition::Args),
    LogSplit(log_split::Args),
    MapJoin(map_join::Args),
    ReduceJoin(reduce_join::Args),
    Sessions(sessions::Args),
    InvertedIndex(inverted_index::Args),
    TopN(top_n::Args),
    Flow(flow::Args),
    CommonFriends(common_friends::Args),
    Pagerank(pagerank::Args),
    #[cfg(unix)]
    Streaming(Box<streaming::Args>),
    Cat(cat::Args),
    Generate(generate::Args),
    /// Print a script that completes mr's arguments in a shell
    #[command(after_help = "Example:\n  source <(mr completions bash)")]
    Completions {
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let words = std::env::args_os();
    #[cfg(unix)]
    let words = streaming::respell(words);
    cli::main_from(words, |command| match command {
        Command::WordCount(args) => word_count::run(args),
        Command::Sort(args) => sort::run(args),
        Command::SecondarySort(args) => secondary_sort::run(args),
        Command::LogPartition(args) => log_partition::run(args),
        Command::LogSplit(args) => log_split::run(args),
        Command::MapJoin(args) => map_join::run(args),
        Command::ReduceJoin(args) => reduce_join::run(args),
        Command::Sessions(args) => sessions::run(args),
        Command::Dedup(args) => dedup::run(args),
        Command::NearDedup(args) => near_dedup::run(args),
        Command::Join(args) => join::run(args),
        Command::InvertedIndex(args) => inverted_index::run(args),
        Command::TopN(args) => top_n::run(args),
        Command::Flow(args) => flow::run(args),
        Command::CommonFriends(args) => common_friends::run(args),
        Command::Pagerank(args) => pagerank::run(args),
        #[cfg(unix)]
        Command::Streaming(args) => streaming::run(*args),
        Command::Cat(args) => cat::run(args),
        Command::Generate(args) => generate::run(args),
        Command::Completions { shell } => print_completions(shell),
    })
}

fn print_completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "mr", &mut script);
    cli::with_stdout(|out| Ok(out.write_all(&script)?))
}
