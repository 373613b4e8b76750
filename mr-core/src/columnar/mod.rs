//! Sorts, deduplicates and joins tables as columns.
//!
//! The key columns alone decide which rows the result has, and in what order. Each other column is
//! then moved once, or twice if the table does not fit the budget. The file has the bytes that the
//! job's mappers and reducers would give, so the job falls back on those whenever this *declines*.
//!
//! ```text
//! scan        the columns of a table, in batches that fit (batch)
//! load        column chunks into arrays (layout, filter, heap), whose memory is counted (vector)
//! text        the keys of CSV or JSON Lines as arrays, and each row as a string (staged)
//! sort        row numbers by their keys (table_key, key, intern, partition)
//! merge       runs a window at a time (cursor), from their files (presorted) or a spill (spill_block)
//! dedup       one row for each key; join: pairs of rows (groups)
//! operation   those steps in turn, and then the move of the chosen rows of each array
//! write       the arrays into row groups (row_groups, write_chunks), or the strings into lines (write_text)
//! ```

mod array;
mod batch;
mod bitmap;
mod cursor;
mod dedup;
mod filter;
mod groups;
mod heap;
mod intern;
mod join;
mod key;
mod layout;
mod load;
mod loans;
mod merge;
mod operation;
mod partition;
mod presorted;
mod row_groups;
mod scan;
mod sort;
mod spill;
mod spill_block;
mod staged;
mod table_key;
mod text;
mod vector;
mod write;
mod write_chunks;
mod write_text;

pub(crate) use operation::try_write;
