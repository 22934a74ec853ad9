//! Pages that say only that they were not found, whatever their status.

use html5ever::local_name;

use crate::Document;
use crate::content::Outline;

/// With more content than this, in bytes, a page has something to say.
const MOST_TEXT: usize = 600;
/// The words that a sentence can have and still say nothing of its own.
const LONGEST_SENTENCE: usize = 30;

/// English says it in many ways, but with few words: a subject, a loss, and nothing that is not below.
const SUBJECTS: &str =
    "page|url|link|file|resource|document|content|article|post|address|looking for|requested|404|nothing";
const LOSSES: &str = "not found|not be found|n't be found|not exist|n't exist|no longer exist|no longer available|\
    not find|n't find|not be located|n't seem to find|n't seem to exist|unable to find|nothing found|nothing was found|no such|is missing|gone missing";
/// Beside those, the words of an apology and of advice on where to go instead.
const STOCK_WORDS: &str = "a about above access added address administrator afraid again ago already an and another any anymore \
    apologies apologize appears are around article as asked at available back bar be been before believe below bookmark box broken browse \
    browser but button by can cannot case change changed check click clicked code contact content continue correct correctly could \
    deleted did do document does double either else encountered entered error errordocument exist existed exists expired file find \
    first follow followed following for found from get go gone had handle has have head help here hmm home homepage how however http \
    i if in incorrect incorrectly instead is it its just know later let like link links located location longer look looking \
    looks lost main make may maybe menu might missing misspelled mistake mistyped moved must name navigation need needed never no \
    not nothing now of oh on one oops ooops or our out outdated page pages perhaps please possible post previous probably re reach \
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
/// A sentence with one of those says little else if it is no longer than this, in bytes, beside the phrase.
const MOST_AROUND_A_PHRASE: usize = 40;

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
    if blocks().map(|(_, text)| text.len()).sum::<usize>() > MOST_TEXT {
        return false;
    }
    let mut says_so = false;
    for (at, text) in blocks() {
        for sentence in plain(text).split(['!', '?', '。', '！', '|']).flat_map(|part| part.split(". ")) {
            let is_loss = says_it_is_lost(sentence);
            if !is_loss && !is_stock(sentence) && !outline.is_heading(at) {
                return false;
            }
            says_so |= is_loss;
        }
    }
    says_so
}

fn says_it_is_lost(sentence: &str) -> bool {
    let bare = sentence.trim_matches(|sign: char| !sign.is_alphanumeric());
    let is_phrase =
        |phrase: &str| sentence.contains(phrase) && sentence.len() <= phrase.len() + MOST_AROUND_A_PHRASE;
    matches!(bare, "404" | "error 404" | "404 error" | "not found")
        || PHRASES.split('|').any(is_phrase)
        || (has_any(sentence, LOSSES) && has_any(sentence, SUBJECTS) && is_stock(sentence))
}

fn is_stock(sentence: &str) -> bool {
    // The address that was asked for, or a server's name and version.
    let tokens = sentence.split_whitespace().filter(|token| !token.contains('/'));
    let mut words = tokens
        .flat_map(|token| token.split(|sign: char| !sign.is_alphanumeric()))
        .filter(|word| !word.is_empty());
    let is_known = |word: &str| STOCK_WORDS.split(' ').chain(["nginx", "apache"]).any(|stock| stock == word);
    let unknown = words.by_ref().take(LONGEST_SENTENCE).filter(|word| !is_known(word)).count();
    // The site's name may be among them.
    let most_unknown = if has_any(sentence, "page|back to|return to|go to") { 2 } else { 0 };
    unknown <= most_unknown && words.next().is_none()
}

fn has_any(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| text.contains(phrase))
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('’', "'")
}
