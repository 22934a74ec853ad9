//! Parsing HTML as a browser does, within limits of depth, size and time.

use std::cell::Cell;
use std::time::Instant;

use crate::Input;
use crate::{Error, MAX_DEPTH};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use html5ever::tree_builder::{TreeBuilder, TreeSink};
use html5ever::{TokenizerResult, local_name};
use url::Url;

use super::dom::{Dom, Handle, Node, NodeId, Sink};
use crate::error::in_time;
use crate::input::{declared_encoding, detected_encoding, xml_encoding};

/// Every relative link repeats the base.
const LONGEST_BASE: usize = 8192;
/// The deadline is checked between chunks.
const CHUNK: usize = 64 * 1024;
const TAGS_BETWEEN_DEPTH_CHECKS: usize = 512;
/// A `<noscript>` this long is the page's content for readers like us, and not just a notice.
const FALLBACK_CONTENT: usize = 1000;

pub struct Document {
    pub dom: Dom,
    pub url: Url,
    pub encoding: &'static Encoding,
    /// What relative links are resolved against.
    base: Url,
}

impl Document {
    pub fn blank(url: &Url) -> Self {
        Self { dom: Dom::new(), url: url.clone(), encoding: UTF_8, base: url.clone() }
    }

    pub fn parse(input: &Input, deadline: Instant) -> Result<Self, Error> {
        let is_xml = input.is_xml();
        let mut encoding = declared_encoding(input).or_else(|| xml_encoding(input).filter(|_| is_xml));
        let mut dom = loop {
            let text = encoding.unwrap_or(UTF_8).decode(&input.bytes).0;
            let (dom, named) = build(Sink::new(Dom::new(), 0), &text, encoding.is_some(), is_xml, deadline)?;
            if encoding.is_some() {
                break dom;
            }
            encoding = named.or_else(|| xml_encoding(input)).or_else(|| Some(detected_encoding(input)));
            if encoding == Some(UTF_8) {
                break dom;
            }
        };
        for raw in [local_name!("script"), local_name!("style")].into_iter().filter(|_| is_xml) {
            dom.rewrite_own_texts(raw, as_xml_text);
        }
        let base = dom.all(local_name!("base")).find_map(|base| input.url.join(base.attr("href")?).ok());
        let base = base
            .filter(|base| matches!(base.scheme(), "http" | "https") && base.as_str().len() <= LONGEST_BASE)
            .unwrap_or_else(|| input.url.clone());
        for (id, html) in inner_documents(&dom) {
            if let Some(text) = dom.node(id).first_child().map(|text| text.id) {
                dom.detach(text);
            }
            dom = build(Sink::new(dom, id), &html, true, false, deadline)?.0;
        }
        if dom.root().nests_past(MAX_DEPTH) {
            return Err(Error::TooLarge);
        }
        Ok(Self { dom, url: input.url.clone(), encoding: encoding.unwrap_or(UTF_8), base })
    }

    pub fn root(&self) -> Node<'_> {
        self.dom.root()
    }

    /// Its scripts of structured data, but for those that were removed.
    pub fn json_ld(&self) -> impl Iterator<Item = Node<'_>> {
        let is_data = |script: &Node<'_>| {
            script.attr("type").is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json"))
        };
        self.dom.all(local_name!("script")).filter(is_data).filter(|script| script.is_attached())
    }

    pub fn resolve(&self, link: &str) -> Option<Url> {
        self.base.join(link.trim()).ok()
    }
}

/// HTML leaves a script's text as it is written. XML reads its CDATA sections and references.
fn as_xml_text(written: &str) -> String {
    let mut parts = written.split("<![CDATA[");
    let first = htmlize::unescape_attribute(parts.next().unwrap_or_default()).into_owned();
    parts.fold(first, |text, part| {
        let (section, rest) = part.split_once("]]>").unwrap_or((part, ""));
        text + section + &htmlize::unescape_attribute(rest)
    })
}

/// The markup that a browser's parser leaves as text: a frame's `srcdoc`, and `<noscript>`.
fn inner_documents(dom: &Dom) -> Vec<(NodeId, String)> {
    let frames = dom.all(local_name!("iframe")).filter_map(|frame| Some((frame.id, frame.attr("srcdoc")?)));
    let fallbacks = dom.all(local_name!("noscript")).map(|noscript| (noscript.id, noscript.own_text()));
    let useful =
        fallbacks.filter(|(_, html)| html.len() >= FALLBACK_CONTENT || html.trim_start().starts_with("<img"));
    frames.chain(useful).map(|(id, html)| (id, html.to_owned())).collect()
}

/// Unless the encoding is `certain`, also gives the one that a `<meta>` names, and stops there if that is not UTF-8.
fn build(
    sink: Sink,
    text: &str,
    certain: bool,
    is_xml: bool,
    deadline: Instant,
) -> Result<(Dom, Option<&'static Encoding>), Error> {
    // Written out, a node takes two bytes at the least. More means that misnested formatting is
    // being copied over and over.
    let most_nodes = sink.dom.borrow().size() + text.len() / 2 + 100;
    let builder = TreeBuilder::new(sink, Default::default());
    let guard = Guard {
        builder,
        is_xml,
        most_nodes: most_nodes.max(50_000),
        tags: Cell::new(0),
        exceeded: Cell::new(false),
    };
    // Decoding has dropped the byte order mark, and the tokenizer would look for one in each chunk.
    let options = TokenizerOpts { discard_bom: false, ..Default::default() };
    let (tokenizer, input) = (Tokenizer::new(guard, options), BufferQueue::default());
    let (mut rest, mut named) = (text, None);
    while !rest.is_empty() {
        let (chunk, later) = rest.split_at(rest.floor_char_boundary(CHUNK));
        input.push_back(chunk.into());
        loop {
            match tokenizer.feed(&input) {
                TokenizerResult::Done => break,
                TokenizerResult::EncodingIndicator(label) if !certain && named.is_none() => {
                    named = meta_encoding(&label);
                    if named.is_some_and(|named| named != UTF_8) {
                        return Ok((Dom::new(), named));
                    }
                }
                _ => {}
            }
        }
        if tokenizer.sink.exceeded.get() {
            return Err(Error::TooLarge);
        }
        in_time(deadline)?;
        rest = later;
    }
    tokenizer.end();
    Ok((tokenizer.sink.builder.sink.finish(), named))
}

/// The HTML standard's reading of a label in `<meta>`.
fn meta_encoding(label: &str) -> Option<&'static Encoding> {
    let named = Encoding::for_label_no_replacement(label.as_bytes())?;
    Some(if named == X_USER_DEFINED { WINDOWS_1252 } else { named.output_encoding() })
}

/// Stands before the tree builder, whose cost for each tag grows with the depth.
struct Guard {
    builder: TreeBuilder<Handle, Sink>,
    /// XHTML is read as HTML with XML's empty elements and CDATA, so one that is ill-formed still has its text.
    is_xml: bool,
    most_nodes: usize,
    tags: Cell<usize>,
    exceeded: Cell<bool>,
}

impl Guard {
    fn is_past_limits(&self) -> bool {
        let dom = self.builder.sink.dom.borrow();
        self.tags.set(self.tags.get() + 1);
        // The exact depth is checked at the end; this only has to stop the parser in good time.
        dom.size() > self.most_nodes
            || (self.tags.get().is_multiple_of(TAGS_BETWEEN_DEPTH_CHECKS)
                && dom.node(dom.size() as NodeId - 1).ancestors().nth(MAX_DEPTH).is_some())
    }
}

impl TokenSink for Guard {
    type Handle = Handle;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<Handle> {
        if matches!(token, Token::TagToken(_)) && self.is_past_limits() {
            self.exceeded.set(true);
        }
        match token {
            _ if self.exceeded.get() => TokenSinkResult::Continue,
            Token::CommentToken(_) | Token::ParseError(_) => TokenSinkResult::Continue,
            // `</br>` would be a second break.
            Token::TagToken(tag) if self.is_xml && tag.self_closing && tag.name != local_name!("br") => {
                let start = Tag { self_closing: false, ..tag };
                let end = Tag { kind: TagKind::EndTag, attrs: Vec::new(), ..start.clone() };
                let opened = self.builder.process_token(Token::TagToken(start), line);
                let _ = self.builder.process_token(Token::TagToken(end), line);
                // The tokenizer must not go on to read the element's text, as it has none.
                if matches!(opened, TokenSinkResult::EncodingIndicator(_)) {
                    opened
                } else {
                    TokenSinkResult::Continue
                }
            }
            token => self.builder.process_token(token, line),
        }
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.is_xml || self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}
