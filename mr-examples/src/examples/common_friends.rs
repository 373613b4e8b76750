//! Finds what two friends have in common, by sending each list to the people on it.

use foldhash::HashSet;
use mr_core::cli::JobArgs;
use mr_core::{Result, SortKey, Writable};

/// For each two people who list each other in `person:friend,friend,...`, find whom both list
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr common-friends mr-examples/data/friends.txt -o common")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
}

/// A person's own list has no sender, so it leads their group.
#[derive(Writable, SortKey)]
#[mr(sort_by(to, from), group_by(to))]
struct Letter<'a> {
    to: &'a str,
    from: Option<&'a str>,
    /// Sorted, between commas.
    friends: &'a str,
}

/// Writes `person TAB person TAB friend,friend,...`, with all names in order.
pub fn run(Args { common }: Args) -> Result<()> {
    let letters = common.job("common-friends").map(common.text(), |line, out| {
        if line.trim().is_empty() {
            return Ok(());
        }
        let (person, list) = line.split_once(':').ok_or("expected `person:friend,friend,...`")?;
        let person = person.trim();
        let mut names: Vec<_> = Vec::with_capacity(16);
        names.extend(split(list).map(str::trim));
        if person.is_empty()
            || line.contains('\t') && names.iter().chain([&person]).any(|name| name.contains('\t'))
        {
            return Err("a name is empty or holds a tab".into());
        }
        names.retain(|&name| !name.is_empty() && name != person);
        names.sort_unstable();
        names.dedup();
        let friends = &names.join(",");
        out.emit(Letter { to: person, from: None, friends }, ());
        // One of a pair is enough to compare their lists.
        for to in names.into_iter().take_while(|&name| name < person) {
            out.emit(Letter { to, from: Some(person), friends }, ());
        }
        Ok(())
    });
    common.run(letters.reduce(|own, letters, out| {
        if own.from.is_some() {
            return Ok(());
        }
        let mut listed = HashSet::with_capacity_and_hasher(16, Default::default());
        listed.extend(split(own.friends));
        let is_listed = |name: &&str| listed.contains(name);
        let mut shared = String::with_capacity(own.friends.len() + 1);
        letters.next();
        while let Some((letter, ())) = letters.next() {
            let friend = letter.from.ok_or("this person has two lines")?;
            if is_listed(&friend) {
                shared.clear();
                shared.extend(split(letter.friends).filter(is_listed).flat_map(|s| [",", s]));
                if let Some(shared) = shared.strip_prefix(',') {
                    out.emit((own.to, friend), shared);
                }
            }
        }
        Ok(())
    }))
}

/// Like `split(',')`, which takes twice as long for names this short.
#[inline(always)]
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b',', list.as_bytes()).chain([list.len()]);
    ends.map(move |end| &list[std::mem::replace(&mut start, end + 1)..end])
}
