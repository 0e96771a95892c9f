//! Encodes and decodes values for PostgreSQL, where text cannot contain NUL and index entries have a size limit.

use std::{borrow::Cow, error::Error, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::{BufMut, BytesMut};
use tokio_postgres::{
    Row,
    types::{FromSql, IsNull, Kind, ToSql, Type, to_sql_checked},
};
use warren_host_a2a::Id;

use crate::error::{Result, StoreError};

pub(super) type Param<'a> = &'a (dyn ToSql + Sync);

/// Escapes U+0000 as U+0001 U+0001, and U+0001 as U+0001 U+0002, which preserves sort order.
pub(super) fn escape_text(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, 1, text.as_bytes()) {
        Some(_) => text.replace('\u{1}', "\u{1}\u{2}").replace('\0', "\u{1}\u{1}").into(),
        None => text.into(),
    }
}

/// The inverse of [`escape_text`].
pub(super) fn unescape_text(text: &str) -> Cow<'_, str> {
    match memchr::memchr(1, text.as_bytes()) {
        Some(_) => text.replace("\u{1}\u{1}", "\0").replace("\u{1}\u{2}", "\u{1}").into(),
        None => text.into(),
    }
}

/// Returns a short `name` unchanged, which preserves the index locality of UUIDv7s, and the hash of a long one.
pub(super) fn to_index_key(name: &str) -> Cow<'_, [u8]> {
    const MAX_INLINE_LENGTH: usize = 128;
    if name.len() <= MAX_INLINE_LENGTH {
        return name.as_bytes().into();
    }
    // UTF-8 never contains the byte FF, so a hashed key cannot collide with a short name.
    [&[0xff], digest(&SHA256, name.as_bytes()).as_ref()].concat().into()
}

/// The inverse of [`to_index_key`] for a short name. A long name is described by its hash.
pub(super) fn describe_index_key(key: &[u8]) -> Id {
    match key {
        [0xff, hash @ ..] => format!("sha256:{}", hex::encode(hash)).into(),
        name => String::from_utf8_lossy(name).into(),
    }
}

/// Returns an argument for `make_interval`, capped at about 126 years to avoid its overflow.
pub(super) fn to_interval_seconds(duration: Duration) -> f64 {
    duration.as_secs_f64().min(4e9)
}

/// Reads a row's columns in order.
pub(super) struct RowReader<'a> {
    row: &'a Row,
    next_index: usize,
}

impl<'a> RowReader<'a> {
    pub fn new(row: &'a Row) -> Self {
        Self { row, next_index: 0 }
    }

    pub fn read_value<T: FromSql<'a>>(&mut self) -> Result<T> {
        self.next_index += 1;
        self.row.try_get(self.next_index - 1).map_err(StoreError::corrupt)
    }

    pub fn read_id(&mut self) -> Result<Id> {
        Ok(unescape_text(self.read_value()?).into())
    }

    pub fn read_optional_id(&mut self) -> Result<Option<Id>> {
        Ok(self.read_value::<Option<&str>>()?.map(|text| unescape_text(text).into()))
    }

    pub fn read_count(&mut self) -> Result<u64> {
        Ok(self.read_value::<i64>()?.max(0).unsigned_abs())
    }
}

pub(super) type EncodeResult = std::result::Result<IsNull, Box<dyn Error + Sync + Send>>;

/// A value of a composite type, as its fields in order.
#[derive(Debug)]
pub(super) struct Composite<'a>(pub &'a [Param<'a>]);

impl ToSql for Composite<'_> {
    fn to_sql(&self, sql_type: &Type, buffer: &mut BytesMut) -> EncodeResult {
        let fields = match sql_type.kind() {
            Kind::Composite(fields) if fields.len() == self.0.len() => fields,
            _ => {
                return Err(format!("the SQL type {sql_type} is not a composite of {} fields", self.0.len()).into());
            }
        };
        buffer.put_i32(fields.len().try_into()?);
        for (field, value) in fields.iter().zip(self.0) {
            buffer.put_u32(field.type_().oid());
            buffer.put_i32(-1);
            let start = buffer.len();
            if let IsNull::No = value.to_sql_checked(field.type_(), buffer)? {
                let length = i32::try_from(buffer.len() - start)?;
                buffer[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(IsNull::No)
    }

    fn accepts(sql_type: &Type) -> bool {
        matches!(sql_type.kind(), Kind::Composite(_))
    }

    to_sql_checked!();
}
