use serde_json::{Map, Value, json};

use crate::model::param::{choice, options, properties};
use crate::model::{Category, Format, Invalid, Need, Options, Param, Parameters, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "lighthouse",
    about: "A Lighthouse audit",
    tool: "lighthouse_audit",
    example: "--max-age 1h",
    credits: 2,
    category: Category::Page,
    format: Format::Json,
    schema: || json!({"type": "object"}),
    needs: &[Need::Browser, Need::Lighthouse],
    views: &[View::Lighthouse],
    is_slow: true,
};

pub type OwnOptions = AuditOptions;

choice!(Device { Mobile = "mobile", Desktop = "desktop" });

options!(AuditOptions {
    /// The device that Lighthouse emulates.
    device: Device = Device::Mobile,
    /// Add each audit's own result.
    include_audits: bool = false,
});

impl Options for AuditOptions {
    fn from_request(parameters: &mut Parameters) -> Result<Self, Invalid> {
        Self::take(&mut parameters.body)
    }

    fn describe(keys: &mut Map<String, Value>) {
        keys.extend(properties(Self::schema()));
    }
}
