//! A project's requests and deliveries, newest first.

use super::records::{HISTORY_SHARDS, LabelEntry};
use super::{Delivery, DeliveryId, DeliveryStatus, Ledger, Request, Run, Status};
use crate::Error;
use crate::backend::Index;
use crate::ids::{ProjectId, Token};
use crate::store::Listing;

impl Ledger {
    /// `label` is `key:value`. A request is listed for as long as its token works.
    pub async fn history(
        &self,
        project: &ProjectId,
        label: Option<&str>,
        cursor: Option<String>,
    ) -> Result<Listing<Status>, Error> {
        let partitions = (0..HISTORY_SHARDS).map(|shard| match label {
            Some(label) => LabelEntry::partition(project, label, shard),
            None => Request::partition(project, shard),
        });
        let page = self.store.entries(Index::Primary, partitions.collect(), cursor).await?;
        let tokens = page.items.iter().filter_map(|entry| Token::parse(&entry.sort));
        let keys = tokens.map(|token| Request::key_of(project, &token)).collect();
        let mut requests: Vec<Request> = self.store.get_all(keys).await?;
        requests.retain(|request| !request.is_stale(self.now()));
        // Whatever follows a stale request is older still.
        let next_cursor = page.next_cursor.filter(|_| requests.len() == page.items.len());

        let runs =
            self.store.read(requests.iter().map(|request| Run::key_of(&request.run)).collect()).await?;
        let with_outcome = |request: Request| {
            let run: Run = runs.require(&Run::key_of(&request.run))?;
            Ok(Status::new(request, run.outcome))
        };
        let items = requests.into_iter().map(with_outcome).collect::<Result<_, Error>>()?;
        Ok(Listing { items, next_cursor })
    }

    pub async fn delivery(&self, id: &DeliveryId) -> Result<Option<Delivery>, Error> {
        self.store.get(&id.key()).await
    }

    pub async fn deliveries(
        &self,
        project: &ProjectId,
        status: Option<DeliveryStatus>,
        cursor: Option<String>,
    ) -> Result<Listing<Delivery>, Error> {
        let wanted = |found: DeliveryStatus| status.is_none_or(|status| status == found);
        let statuses = DeliveryStatus::ALL.into_iter().filter(|status| wanted(*status));
        let partitions = statuses.flat_map(|status| Delivery::lists(project, status)).collect();
        let mut page: Listing<Delivery> = self.store.page(Index::List, partitions, cursor).await?;
        // The index may lag behind the rows.
        page.items.retain(|delivery| wanted(delivery.status()));
        Ok(page)
    }
}
