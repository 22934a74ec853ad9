//! Pages that say only that they were not found, whatever their status.

use html5ever::local_name;

use crate::Document;
use crate::challenge::has_any;
use crate::content::Outline;

/// With more content than this, in bytes, or more headings, a page has something to say.
const MOST_TEXT: usize = 600;
const MOST_HEADINGS: usize = 3;

/// English says it in many ways, but with few words: a subject, a loss, and little that is not below.
const SUBJECTS: &str = "page|url|article|post|product|looking for|requested|404|nothing";
const LOSSES: &str = "not found|not be found|n't be found|not exist|n't exist|no longer available|n't available|\
    not find|n't find|not be located|n't seem to find|n't seem to exist|unable to find|nothing found|nothing was found|no such|gone missing";
/// Beside those, the words of an apology and of advice on where to go instead.
const STOCK_WORDS: &str = "a about above access added address administrator afraid again ago already an and another any anymore \
    apologies apologize appears are around article as asked at available back bar be been before believe below bookmark box broken browse \
    browser but button by can cannot case change changed check click clicked code contact content continue correct correctly could \
    deleted did do document does double either else encountered entered error errordocument exist existed exists expired file find \
    first follow followed following for found from get go gone had handle has have head help here hmm home homepage how however http \
    i if in incorrect incorrectly instead is it its just know later let like link links located location longer look looking \
    looks lost main make may maybe menu might missing misspelled mistake mistyped moved must name navigation need needed never no \
    not nothing now of oh on one oops ooops or our out outdated page pages perhaps please possible post previous probably product re reach \
    removed renamed request requested resource return s search searching see seem seems server site sitemap so some something sorry \
    spelled spelling start status such support sure t take temporarily that the there think this to top tried try trying typed typo \
    uh unable unavailable unfortunately url us use using ve view visit want wanted was we web website went were what where while \
    whoops will with wrong you your yikes don doesn couldn isn wasn didn additionally me d ll m 404 410";
/// In other languages, the set phrases.
const PHRASES: &str = "seite nicht gefunden|seite wurde nicht gefunden|seite konnte nicht gefunden|seite existiert nicht|\
    page introuvable|page non trouvée|page n'existe pas|page est introuvable|page demandée n'existe|page que vous cherchez n'existe|\
    página no encontrada|página no existe|página que buscas no existe|página não encontrada|página não existe|pagina non trovata|\
    pagina non esiste|pagina niet gevonden|pagina bestaat niet|nie znaleziono strony|strona nie istnieje|stránka nenalezena|\
    sidan hittades inte|sayfa bulunamadı|halaman tidak ditemukan|страница не найдена|страница не существует|сторінку не знайдено|\
    ページが見つかりません|ページは見つかりません|页面不存在|页面未找到|找不到页面|找不到網頁|페이지를 찾을 수 없";
/// Under a headline that says so, a sentence with one of these is about the missing page or the way back.
const ADVICE: &str = "page|exist|search|server|home|site owner|application owner|seite|suche|accueil|recherche|página|inicio|início|buscar|pagina|stron|stránk|\
    sidan|sayfa|halaman|страниц|главн|поиск|сторінк|ページ|页面|首页|網頁|페이지";
/// With these, a page explains the error and does not report it.
const EXPLANATIONS: &str = "indicates|means|status code|response code|refers to|occurs when|is returned|bedeutet|signifie|significa|означает";

/// A quick look, to spare most pages the search for their content.
pub fn is_possible(document: &Document) -> bool {
    let headings = [local_name!("title"), local_name!("h1"), local_name!("h2")].into_iter();
    let mut texts = headings
        .flat_map(|tag| document.dom.all(tag).take(4))
        .flat_map(|heading| heading.descendants().take(8));
    let mentions =
        |text: &str| text.contains("404") || has_any(&plain(text), LOSSES) || has_any(&plain(text), PHRASES);
    document.dom.size() < 500
        || texts.any(|node| node.text().is_some_and(|text| text.len() < MOST_TEXT && mentions(text)))
}

/// Whether the `kept` blocks say so, and apart from their headings say nothing else.
pub fn is_all_that_is_said(outline: &Outline<'_>, kept: &[bool]) -> bool {
    let blocks = || outline.texts().enumerate().filter(|(at, _)| kept[*at]);
    let headings = blocks().filter(|(at, _)| outline.is_heading(*at)).count();
    if blocks().map(|(_, text)| text.len()).sum::<usize>() > MOST_TEXT || headings > MOST_HEADINGS {
        return false;
    }
    let blocks: Vec<(bool, String)> =
        blocks().map(|(at, text)| (outline.is_heading(at), plain(text))).collect();
    // A number further down may be a room's, or a count.
    let has_headline = blocks.first().is_some_and(|(_, text)| is_code(text))
        || blocks.iter().take(2).any(|(is_heading, text)| *is_heading && is_headline(text));
    let is_harmless = |sentence: &str| {
        let (words, unknown) = count_words(sentence);
        let is_advice = has_headline && (words <= 3 || unknown * 3 <= words || has_any(sentence, ADVICE));
        !has_any(sentence, EXPLANATIONS) && (is_advice || is_stock(sentence) || is_phrase(sentence, 40))
    };
    let sentences = || {
        let texts = blocks.iter().filter(|(is_heading, _)| !is_heading);
        texts.flat_map(|(_, text)| text.split(['!', '?', '。', '！', '|'])).flat_map(|part| part.split(". "))
    };
    let is_loss = |sentence: &str| {
        is_phrase(sentence, 40) || (has_any(sentence, LOSSES) && has_any(sentence, SUBJECTS))
    };
    (has_headline || sentences().any(is_loss)) && sentences().all(is_harmless)
}

fn is_code(text: &str) -> bool {
    matches!(
        text.trim_matches(|sign: char| !sign.is_alphanumeric()),
        "404" | "error 404" | "404 error" | "not found"
    )
}

/// Whether it says that the page was not found, in so many words.
fn is_headline(text: &str) -> bool {
    let may_be_unknown = if text.starts_with("404") { 2 } else { 0 };
    is_phrase(text, 8)
        || (has_any(text, LOSSES) && has_any(text, SUBJECTS) && count_words(text).1 <= may_be_unknown)
}

/// Whether it is one of the set phrases, with no more than `slack` bytes around it.
fn is_phrase(text: &str, slack: usize) -> bool {
    PHRASES.split('|').any(|phrase| text.contains(phrase) && text.len() <= phrase.len() + slack)
}

fn is_stock(sentence: &str) -> bool {
    // The site's name may be among its words.
    count_words(sentence).1 <= if has_any(sentence, "page|back to|return to|go to") { 2 } else { 0 }
}

/// Its words, and those of them that are not stock.
fn count_words(sentence: &str) -> (usize, usize) {
    // The address that was asked for, or a server's name and version.
    let tokens = sentence.split_whitespace().filter(|token| !token.contains('/'));
    let words = tokens
        .flat_map(|token| token.split(|sign: char| !sign.is_alphanumeric()))
        .filter(|word| !word.is_empty());
    words.fold((0, 0), |(all, unknown), word| {
        // A language that is written without spaces has about a word in two letters.
        let count =
            if word.chars().any(|letter| letter > '\u{2e80}') { word.chars().count().div_ceil(2) } else { 1 };
        (all + count, unknown + if STOCK_WORDS.split(' ').any(|stock| stock == word) { 0 } else { count })
    })
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('’', "'")
}
