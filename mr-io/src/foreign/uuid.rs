//! `Uuid`, as its 16 bytes.

use uuid::Uuid;

stands_for!(Uuid as [u8; 16], "uuid", |id: &Uuid| id.into_bytes(), |id| Some(Uuid::from_bytes(id)));

field! {
    Uuid,
    parse: Uuid::parse_str,
    print: |id, out| out.text(id.as_hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes())
}

#[cfg(feature = "table")]
mod columns {
    use super::Uuid;
    use crate::table::{Type, Value};

    // Spark has no such type, and keeps a UUID as text.
    crate::table::typed::scalar::scalar! {
        Uuid, accepts: Type::Uuid | Type::FixedBinary(16) | Type::Text,
        read: Value::Uuid(bytes) => Some(Uuid::from_bytes(bytes)),
            Value::Bytes(bytes) => Uuid::from_slice(bytes).ok();
        type: Type::Uuid, write: |id| Value::Uuid(id.into_bytes())
    }
}
