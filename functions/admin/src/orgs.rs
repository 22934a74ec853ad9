use axum::body::Body;
use axum::extract::{RawQuery, State};
use email_address::{EmailAddress, Options};
use fetchonce_shared::Service;
use fetchonce_shared::accounts::{MAX_METER_SHARDS, Org};
use fetchonce_shared::http::{ApiError, query_fields};
use fetchonce_shared::model::{Field, Fields, Invalid};
use fetchonce_shared::store::Listing;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::access::{Admin, InOrg};
use crate::views;
use crate::wire::{self, Reply, WithService, clearable, set};

/// The most recipients that SES takes in one mail.
const MAX_ADMINS: usize = 50;

struct Changes {
    name: Option<String>,
    admin_emails: Option<Vec<String>>,
    monthly_credits: Option<Option<i64>>,
    max_concurrent: Option<Option<i64>>,
    allow_overage: Option<bool>,
}

/// The keys that [`Changes::read`] and [`create`] take.
pub fn schema(is_new: bool) -> Value {
    let mut keys = json!({
        "name": wire::name_schema(),
        "admin_emails": {"type": "array", "maxItems": MAX_ADMINS, "items": {"type": "string", "format": "email"}},
        "monthly_credits": wire::limit_schema(),
        "max_concurrent": wire::limit_schema(),
        "allow_overage": {"type": "boolean"},
    });
    if is_new {
        keys["meter_shards"] = json!({"type": "integer", "minimum": 1, "maximum": MAX_METER_SHARDS});
    }
    keys
}

impl Changes {
    fn read(mut fields: Fields, place: &str) -> Result<Self, ApiError> {
        let changes = Self {
            name: fields.read("name", wire::name)?,
            admin_emails: clearable(&mut fields, "admin_emails", |field| field.list(MAX_ADMINS, email))?
                .map(Option::unwrap_or_default),
            monthly_credits: clearable(&mut fields, "monthly_credits", wire::limit)?,
            max_concurrent: clearable(&mut fields, "max_concurrent", wire::limit)?,
            allow_overage: fields.read("allow_overage", Field::boolean)?,
        };
        fields.finish(place)?;
        Ok(changes)
    }

    fn touch_limits(&self) -> bool {
        self.monthly_credits.is_some() || self.max_concurrent.is_some() || self.allow_overage.is_some()
    }

    fn apply(&self, org: &mut Org) {
        set(&mut org.name, &self.name);
        set(&mut org.admin_emails, &self.admin_emails);
        set(&mut org.monthly_credits, &self.monthly_credits);
        set(&mut org.max_concurrent, &self.max_concurrent);
        set(&mut org.allow_overage, &self.allow_overage);
    }
}

fn email(field: Field) -> Result<String, Invalid> {
    let text = field.text()?.trim();
    match EmailAddress::parse_with_options(text, Options::default().without_display_text()) {
        // SES takes no other.
        Ok(_) if text.is_ascii() => Ok(text.to_owned()),
        _ => Err(field.refuse("must be one mail address in ASCII, such as ops@example.com")),
    }
}

pub async fn create(admin: Admin, State(service): WithService, body: Body) -> Reply {
    admin.must_be_operator("create an organization")?;
    let mut fields = wire::fields(body).await?;
    let shards = fields.read("meter_shards", |field| field.integer(1..=MAX_METER_SHARDS.into()))?;
    let changes = Changes::read(fields, "an organization")?;
    let mut org = service.accounts.draft_org(wire::required(changes.name.as_ref())?);
    changes.apply(&mut org);
    set(&mut org.meter_shards, &shards.map(|shards| shards as u8));

    // Nothing that can fail comes between making the token and showing it.
    let mut view = view(&service, &org).await?;
    view.admin_token = service.accounts.create_org(&org).await?.secret.into();
    wire::created(&view)
}

pub async fn list(admin: Admin, State(service): WithService, RawQuery(query): RawQuery) -> Reply {
    let cursor = wire::cursor(query_fields(query.as_deref()))?;
    let Listing { items, next_cursor } = match admin {
        Admin::Operator => service.accounts.orgs(cursor).await?,
        Admin::Of(own) => {
            Listing { items: Vec::from_iter(service.accounts.org(&own).await?), next_cursor: None }
        }
    };
    let items = try_join_all(items.iter().map(|org| view(&service, org))).await?;
    wire::listed(Listing { items, next_cursor })
}

pub async fn show(InOrg(_, org): InOrg, State(service): WithService) -> Reply {
    wire::ok(&view(&service, &org).await?)
}

pub async fn change(InOrg(admin, org): InOrg, State(service): WithService, body: Body) -> Reply {
    let changes = Changes::read(wire::fields(body).await?, "an existing organization")?;
    if changes.touch_limits() {
        admin.must_be_operator("change an organization's limits")?;
    }
    let org = service.accounts.edit(&org, |org| changes.apply(org)).await?;
    wire::ok(&view(&service, &org).await?)
}

async fn view(service: &Service, org: &Org) -> Result<views::Org, ApiError> {
    Ok(views::Org::new(org.clone(), service.ledger.usage(org).await?))
}
