//! What a newcomer is told to try first.

pub fn curl_line(base: &str, api_key: &str) -> String {
    let body = r#"{"url": "https://example.com", "sync": true}"#;
    format!("curl {base}/markdown -H 'Authorization: Bearer {api_key}' -d '{body}'")
}
