//! `fetchonce mcp` passes each tool call on to the server's own `/mcp`.

use anyhow::Context;
use async_trait::async_trait;
use axum::http::Method;
use fetchonce_accept::mcp::{ToolName, ToolRunner};
use rmcp::model::{CallToolResult, JsonObject};
use serde_json::{Value, json};

use super::{Client, succeeded};

pub(super) const PATH: &str = "/mcp";

#[async_trait]
impl ToolRunner for Client {
    async fn run(&self, tool: ToolName, arguments: JsonObject) -> anyhow::Result<CallToolResult> {
        let params = json!({"name": tool.as_str(), "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let mut reply = super::json(&succeeded(self.call(Method::POST, PATH, call).await?)?);
        let result = reply.get_mut("result").map(Value::take);
        Ok(serde_json::from_value(result.with_context(|| format!("the server gave no result: {reply}"))?)?)
    }
}

/// A tool's error has the same JSON as the HTTP API's.
pub(super) fn refusal(reply: &Value) -> Value {
    let text = reply["result"]["content"][0]["text"].as_str().filter(|_| reply["result"]["isError"] == true);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}
