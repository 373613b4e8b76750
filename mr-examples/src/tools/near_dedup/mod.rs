//! Removes near-duplicate documents with a chain of jobs, none of which shuffles a document.
//!
//! ```text
//! documents            numbers them in input order
//! tokens, minhash      a signature for each; documents with equal ones go on as one
//! links                similar signatures
//! components           the first document of each cluster
//! lookup, filter       reads the documents again, and leaves out the others
//! ```

mod components;
mod documents;
mod filter;
mod hash;
mod links;
mod lookup;
mod minhash;
mod tokens;

use mr_core::cli::{JobArgs, TableArgs};
use mr_core::input::{Comparison, KeyColumn};
use mr_core::table::TableFormat;
use mr_core::{Dataset, Error, ErrorKind, InputFormat, Job, Result, Writable};

use self::components::Links;
use self::documents::{Document, Documents, Numbering};
use self::filter::{Filter, RemovedList};
use self::links::Banding;
use self::lookup::SortedLinks;
use self::minhash::{Identity, Signature};

/// Remove near-duplicate documents from JSON Lines or Parquet, and list them in DIR/_removed
#[derive(clap::Args)]
#[command(mut_arg("output", |arg| arg.help("The directory to create")))]
#[command(mut_arg("inputs", |arg| arg.help("Files, directories or globs")))]
#[command(mut_arg("output_file", |arg| arg.hide(true)), mut_arg("reducers", |arg| arg.hide(true)))]
#[command(after_help = "Example:
  mr near-dedup mr-examples/data/articles.jsonl --text body -o articles")]
pub struct Args {
    /// The column that holds a document's text
    #[arg(long, value_name = "COL")]
    text: String,
    /// The share of 5-grams (Jaccard similarity) from which documents are duplicates, 0.5 to 1
    #[arg(long, value_name = "F", default_value_t = 0.8, value_parser = parse_threshold)]
    threshold: f64,
    #[command(flatten)]
    tables: TableArgs,
}

fn parse_threshold(text: &str) -> Result<f64, &'static str> {
    let is_valid = |threshold: &f64| (0.5..=1.0).contains(threshold);
    text.parse().ok().filter(is_valid).ok_or("expected a number from 0.5 to 1")
}

#[derive(Writable)]
enum Signed {
    /// The first document with this signature.
    First(Signature),
    /// A later one with the [`Identity`] of this one.
    CopyOf(Document),
}

/// Writes the first document of each cluster unchanged, in input order.
pub fn run(Args { text, threshold, tables }: Args) -> Result<()> {
    let common = tables.common();
    common.refuse_reducers("the parts follow the input")?;
    tables.require_directory("`_removed` is written beside the documents")?;
    if tables.is_sorted() {
        return Err(Error::new(
            ErrorKind::Config,
            "--sorted does not apply: documents have no key",
        ));
    }
    let (mut table, _) = super::dedup::open(&tables, std::slice::from_ref(&text))?;
    let output = tables.output(&mut table, &tables.output_options())?;
    let writer = tables.writer(&[&table], output)?;
    let text = [KeyColumn::new(text, Comparison::String)];
    let rows = |text: &[KeyColumn]| table.keyed([text], writer.output());
    let numbering = Numbering::new(common, &rows(&text)?, table.format() == TableFormat::Parquet)?;

    let signed = sign(common, numbering.documents(rows(&text)?))?;
    let has_bad = signed.report().counters.rejected_records > 0;
    let similar = links::find(common, &signed, Banding::new(threshold))?;
    let removals = with_copies(common, components::to_firsts(common, similar)?, signed)?;

    // Texts are decoded again only to know the bad records again.
    let mut documents = numbering.documents(rows(if has_bad { &text } else { &[] })?);
    documents.skips_bad = has_bad;
    documents.dependencies.extend((&removals).dependencies());
    let (removals, list) = (SortedLinks::new(&removals)?, RemovedList::new(&numbering)?);
    let filter = |_: &_| Ok(Filter::new(&removals, &writer, &list));
    writer.run(stage(common, "write").map_with(documents, filter).map_only())
}

fn stage(common: &JobArgs, name: &str) -> Job {
    common.job(format!("near-dedup: {name}"))
}

fn sign(common: &JobArgs, documents: Documents<'_>) -> Result<Dataset<Document, Signed>> {
    let identities = stage(common, "signatures").map(documents, |(document, row), out| {
        out.emit(minhash::identify(row.keys[0].bytes), document);
    });
    common.store(identities.reduce(|identity, documents, out| {
        let mut documents = documents.values();
        let Some(first) = documents.next() else { return };
        if let Identity::Signature(signature) = identity {
            out.emit(first, Signed::First(signature));
        }
        documents.for_each(|copy| out.emit(copy, Signed::CopyOf(first)));
    }))
}

/// Each removed document with the kept one, in input order. A copy goes where its original does.
fn with_copies(
    common: &JobArgs,
    firsts: Links,
    signed: Dataset<Document, Signed>,
) -> Result<Links> {
    let around = stage(common, "copies")
        .map(&firsts, |(document, first), out| out.emit(document, first))
        .map(&signed, |(copy, signed), out| {
            if let Signed::CopyOf(original) = signed {
                out.emit(original, copy);
            }
        });
    let removals = common.store(around.reduce(|document: Document, others, out| {
        let mut kept = document;
        // Only the first of them can be an earlier document.
        for other in others.values() {
            kept = kept.min(other);
            out.emit(document.max(other), kept);
        }
    }))?;
    let by_removed = stage(common, "sort").map(&removals, |(it, kept), out| out.emit(it, kept));
    common.store(by_removed.sorted())
}
