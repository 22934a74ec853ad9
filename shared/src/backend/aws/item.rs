//! Rows and writes in DynamoDB's own terms.

use std::collections::HashMap;

use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::types::{self, AttributeValue, TransactWriteItem};

use crate::backend::{Addition, Expect, Index, Key, Put, Row, Write};
use crate::clock::Timestamp;

pub type Item = HashMap<String, AttributeValue>;

/// Each counter is an attribute of its own, named with this prefix.
const COUNTER: &str = "n:";
/// An item holds 400 KB. A document only gets near that by repeating a very long address, and is then compressed.
const LONGEST_PLAIN: usize = 300_000;

/// An index's name, and its partition and sort attributes. `template.yaml` declares the same.
pub fn schema(index: Index) -> (Option<&'static str>, &'static str, &'static str) {
    match index {
        Index::Primary => (None, "pk", "sk"),
        Index::Due => (Some("due"), "due_pk", "due_sk"),
        Index::List => (Some("list"), "list_pk", "list_sk"),
    }
}

pub fn key_item(index: Index, key: &Key) -> Item {
    let (_, partition, sort) = schema(index);
    Item::from([(partition.into(), text(&key.partition)), (sort.into(), text(&key.sort))])
}

pub fn key_in(item: &Item) -> Key {
    Key::new(text_in(item, "pk"), text_in(item, "sk"))
}

pub fn text_in(item: &Item, name: &str) -> String {
    item.get(name).and_then(|value| value.as_s().ok()).cloned().unwrap_or_default()
}

pub fn row_in(item: &Item) -> Row {
    let counter = |(name, value): (&String, &AttributeValue)| {
        Some((name.strip_prefix(COUNTER)?.to_owned(), value.as_n().ok()?.parse().ok()?))
    };
    let counters = item.iter().filter_map(counter).collect();
    Row { revision: text_in(item, "rev"), document: document_in(item), counters }
}

/// One that cannot be read is empty, and so damaged.
fn document_in(item: &Item) -> String {
    let Some(AttributeValue::B(packed)) = item.get("doc") else { return text_in(item, "doc") };
    zstd::decode_all(packed.as_ref()).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
}

fn document(text: String) -> AttributeValue {
    let packed = (text.len() > LONGEST_PLAIN).then(|| zstd::encode_all(text.as_bytes(), 3).ok()).flatten();
    packed.map_or(AttributeValue::S(text), |packed| AttributeValue::B(packed.into()))
}

pub fn text(text: &str) -> AttributeValue {
    AttributeValue::S(text.to_owned())
}

fn number(number: i64) -> AttributeValue {
    AttributeValue::N(number.to_string())
}

pub fn action(table: &str, write: Write) -> Result<TransactWriteItem, BuildError> {
    let action = TransactWriteItem::builder();
    let action = match write {
        Write::Put(put) => action.put(put_action(put).table_name(table).build()?),
        Write::Add { key, additions, expires } => {
            action.update(add_action(&key, &additions, expires).table_name(table).build()?)
        }
        Write::Delete(key) => {
            let delete = types::Delete::builder().set_key(Some(key_item(Index::Primary, &key)));
            action.delete(delete.table_name(table).build()?)
        }
    };
    Ok(action.build())
}

fn put_action(put: Put) -> types::builders::PutBuilder {
    let mut item = key_item(Index::Primary, &put.key);
    item.insert("rev".into(), AttributeValue::S(put.revision));
    item.insert("doc".into(), document(put.document));
    item.extend(put.expires.map(|expires| ("expires".into(), number(expires.as_second()))));
    item.extend(put.due.iter().flat_map(|key| key_item(Index::Due, key)));
    item.extend(put.listed.iter().flat_map(|key| key_item(Index::List, key)));
    let action = types::Put::builder().set_item(Some(item));
    match put.expect {
        Expect::Anything => action,
        Expect::Absent => action.condition_expression("attribute_not_exists(pk)"),
        Expect::Revision(revision) => action
            .condition_expression("#rev = :rev")
            .expression_attribute_names("#rev", "rev")
            .expression_attribute_values(":rev", AttributeValue::S(revision)),
    }
}

fn add_action(
    key: &Key,
    additions: &[Addition],
    expires: Option<Timestamp>,
) -> types::builders::UpdateBuilder {
    let mut action = types::Update::builder().set_key(Some(key_item(Index::Primary, key)));
    let (mut adds, mut conditions) = (Vec::new(), Vec::new());
    for (n, Addition { counter, amount, ceiling }) in additions.iter().enumerate() {
        adds.push(format!("#c{n} :add{n}"));
        action = action
            .expression_attribute_names(format!("#c{n}"), format!("{COUNTER}{counter}"))
            .expression_attribute_values(format!(":add{n}"), number(*amount));
        if let Some(most) = ceiling.map(|ceiling| ceiling - amount) {
            // A comparison with a missing attribute is false, but a missing counter is zero.
            conditions.push(match most {
                0.. => format!("(attribute_not_exists(#c{n}) OR #c{n} <= :most{n})"),
                _ => format!("#c{n} <= :most{n}"),
            });
            action = action.expression_attribute_values(format!(":most{n}"), number(most));
        }
    }
    let mut expression = format!("ADD {}", adds.join(", "));
    if let Some(expires) = expires {
        expression.push_str(" SET #expires = :expires");
        action = action
            .expression_attribute_names("#expires", "expires")
            .expression_attribute_values(":expires", number(expires.as_second()));
    }
    let condition = (!conditions.is_empty()).then(|| conditions.join(" AND "));
    action.update_expression(expression).set_condition_expression(condition)
}
