use futures::future::try_join_all;

use super::{Record, Store};
use crate::Error;
use crate::backend::{Entry, Index, Query};

const PAGE_SIZE: usize = 50;

/// Part of a list, newest first.
pub struct Listing<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Listing<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Listing<U> {
        Listing { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

impl Store {
    /// The next page of a list that is spread over `partitions`.
    pub async fn entries(
        &self,
        index: Index,
        partitions: Vec<String>,
        cursor: Option<String>,
    ) -> Result<Listing<Entry>, Error> {
        let queries = partitions.into_iter().map(|partition| {
            let query = Query { index, partition, below: cursor.clone(), limit: PAGE_SIZE + 1 };
            async move { self.query(&query).await }
        });
        let mut items: Vec<Entry> = try_join_all(queries).await?.into_iter().flatten().collect();
        items.sort_unstable_by(|a, b| b.sort.cmp(&a.sort));
        // A lagging index can show a row in both its old partition and its new one.
        items.dedup();
        let next_cursor = (items.len() > PAGE_SIZE).then(|| items[PAGE_SIZE - 1].sort.clone());
        items.truncate(PAGE_SIZE);
        Ok(Listing { items, next_cursor })
    }

    /// As [`Store::entries`], with each record as it is now.
    pub async fn page<R: Record>(
        &self,
        index: Index,
        partitions: Vec<String>,
        cursor: Option<String>,
    ) -> Result<Listing<R>, Error> {
        let Listing { items, next_cursor } = self.entries(index, partitions, cursor).await?;
        let items = self.get_all(items.into_iter().map(|entry| entry.row).collect()).await?;
        Ok(Listing { items, next_cursor })
    }
}
