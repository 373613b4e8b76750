//! The parts of a footer, as the `parquet` crate decodes them, and their limits.

use std::sync::Arc;

use mr_io::{Error, ErrorKind, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::schema::types::SchemaDescriptor;

use super::damaged;
use super::schema::MAX_DEPTH;
use super::thrift::{self, field_header};

/// The most bytes of a footer's schema, of its notes, or of one row group's metadata. Each is read
/// whole, before the job and its budget exist.
pub const MAX_PART: usize = 64 << 20;
/// The most columns, counting the parts of nested ones.
const MAX_COLUMNS: usize = 100_000;

// The IDs of a footer's fields.
pub const SCHEMA: i64 = 2;
pub const ROW_GROUPS: i64 = 4;
pub const KEY_VALUES: i64 = 5;
// Those of an element of a schema.
const CHILD_COUNT: i64 = 5;
const CONVERTED_TYPE: i64 = 6;

/// Takes the list of a schema's elements.
pub fn decode_schema(elements: &[u8]) -> Result<Arc<SchemaDescriptor>> {
    check_size(elements)?;
    let mut footer = vec![field_header(SCHEMA as u8, thrift::LIST)];
    thrift::write_list_header(thrift::STRUCT, thrift::elements(elements).count(), &mut footer);
    thrift::elements(elements).for_each(|element| write_element(element, &mut footer));
    footer.push(thrift::STOP);
    ParquetMetaDataReader::decode_schema(&footer).map_err(damaged)
}

/// Decodes the metadata of one row group, as the only one of a file. The `options` have the file's schema.
pub fn decode_row_group(group: &[u8], options: &ParquetMetaDataOptions) -> Result<ParquetMetaData> {
    // A version, a count of rows, and a list of one.
    let mut footer = vec![field_header(1, thrift::I32), 2, field_header(2, thrift::I64), 0];
    footer.push(field_header(1, thrift::LIST));
    thrift::write_list_header(thrift::STRUCT, 1, &mut footer);
    footer.extend(group.iter().chain(&[thrift::STOP]));
    let decoded = ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(options));
    Some(decoded.map_err(damaged)?).filter(|it| it.num_row_groups() == 1).ok_or_else(unreadable)
}

pub fn unreadable() -> Error {
    damaged("its footer cannot be decoded")
}

pub fn part_too_large() -> Error {
    let message = format!(
        "the Parquet footer's schema, its notes or one of its row groups is over the limit of \
         {MAX_PART} bytes"
    );
    Error::new(ErrorKind::Limit, message)
}

/// Refuses a schema that would overflow the stack or the memory when the crate decodes it.
fn check_size(elements: &[u8]) -> Result<()> {
    // How many children each open group has yet to meet.
    let mut open: Vec<i64> = Vec::new();
    for (count, mut element) in thrift::elements(elements).enumerate() {
        while open.pop_if(|left| *left <= 0).is_some() {}
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        let mut children = 0;
        thrift::take_struct(&mut element, &mut |id, mut value| {
            if id == CHILD_COUNT {
                children = thrift::take_signed(&mut value).unwrap_or(0);
            }
        });
        open.push(children);
        if open.len() > MAX_DEPTH + 1 || count > MAX_COLUMNS {
            let message = format!(
                "its schema is over the limit of {MAX_COLUMNS} columns or {MAX_DEPTH} levels"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
    }
    Ok(())
}

/// Appends an element of a schema. Old releases of Arrow marked a column of nulls with a converted
/// type that Parquet never had, and which the crate refuses. That becomes the logical type UNKNOWN.
fn write_element(element: &[u8], out: &mut Vec<u8>) {
    const NA: i64 = 24;
    let converted = thrift::field(element, CONVERTED_TYPE);
    if converted.and_then(|mut value| thrift::take_signed(&mut value)) != Some(NA) {
        return out.extend(element);
    }
    // The physical type, its length, the repetition, the name and the field ID.
    let kept = [1, 2, 3, 4, 9].map(|id| Some((id, thrift::field(element, id.into())?)));
    let mut last = 0;
    for (id, value) in kept.into_iter().flatten() {
        out.push(field_header(id - last, if id == 4 { thrift::BINARY } else { thrift::I32 }));
        out.extend(value);
        last = id;
    }
    out.extend([field_header(10 - last, thrift::STRUCT), field_header(11, thrift::STRUCT)]);
    out.extend([thrift::STOP; 3]);
}
