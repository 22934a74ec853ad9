//! Every option that shapes a result, with its range and default.

use super::fields::WantedFields;
use super::param::{Decimal, Text, Whole, choice, options};
use super::selector::{LiveSelector, Selector, Selectors};

choice!(Render { Auto = "auto", Always = "always", Never = "never" });
choice!(Content { Main = "main", All = "all" });
choice!(ImageFormat { Png = "png", Jpeg = "jpeg", Webp = "webp" });
choice!(Paper { A4 = "a4", Letter = "letter", Legal = "legal", Tabloid = "tabloid", A3 = "a3", A5 = "a5" });
choice!(Media { Print = "print", Screen = "screen" });
choice!(Device { Mobile = "mobile", Desktop = "desktop" });

options!(PageOptions {
    /// Wait up to 10 s for an element that matches, and fail if none comes.
    wait_for_selector: Option<LiveSelector> = None,
    /// Milliseconds to wait once the page is ready.
    delay: Whole<0, 10_000> = Whole(0),
    /// Load no advertisements, and remove their slots.
    block_ads: bool = false,
    /// Remove consent banners, without answering them.
    block_cookie_banners: bool = false,
    /// Remove dialogs and overlays that cover the page.
    block_popups: bool = false,
    /// Remove the elements that match.
    remove_selectors: Selectors<Selector> = Selectors::default(),
    /// What the Markdown has: the main content, or all that a reader could see.
    content: Content = Content::Main,
    /// Make the Markdown of the elements that match, and of nothing else.
    include_selectors: Selectors<Selector> = Selectors::default(),
});

options!(ScreenshotOptions {
    /// The whole page, and not only the viewport.
    full_page: bool = true,
    /// Where a full page is cut off, in CSS pixels.
    full_page_max_height: Whole<1, 30_000> = Whole(30_000),
    /// In CSS pixels.
    viewport_width: Whole<320, 1920> = Whole(1350),
    /// In CSS pixels.
    viewport_height: Whole<240, 1080> = Whole(797),
    /// Image pixels for each CSS pixel.
    device_scale_factor: Decimal<1, 3> = Decimal(1.0),
    /// The image's file format.
    format: ImageFormat = ImageFormat::Png,
    /// For JPEG and WebP.
    quality: Whole<1, 100> = Whole(80),
    /// Only the first element that matches.
    selector: Option<LiveSelector> = None,
    /// Tell the page that its reader prefers dark colours.
    dark_mode: bool = false,
    /// Leave the default white background transparent.
    omit_background: bool = false,
    /// Hide the elements that match, and keep their space.
    hide_selectors: Selectors<LiveSelector> = Selectors::default(),
    /// CSS to add to the page.
    styles: Text<50_000> = Text::default(),
});

options!(PdfOptions {
    /// The size of each sheet.
    paper_size: Paper = Paper::A4,
    /// Turn the sheets on their side.
    landscape: bool = false,
    /// Print background colours and pictures.
    print_background: bool = true,
    /// In per cent.
    scale: Decimal<10, 200> = Decimal(100.0),
    /// In millimetres, on every side.
    margin: Decimal<0, 50> = Decimal(10.0),
    /// Which of the page's style sheets apply.
    media: Media = Media::Print,
    /// One sheet as tall as the page.
    single_page: bool = false,
});

options!(AuditOptions {
    /// The device that Lighthouse emulates.
    device: Device = Device::Mobile,
    /// Add each audit's own result.
    include_audits: bool = false,
});

options!(ExtractOptions {
    /// The values to find: 1 to 50 in all, nested ones included.
    fields: WantedFields = WantedFields::default(),
    /// Guidance for the model.
    instructions: Text<1000> = Text::default(),
});

impl PageOptions {
    /// The keys that choose what the Markdown has, and so bear on no other result.
    pub const CONTENT_KEYS: [&str; 2] = ["content", "include_selectors"];

    /// Those of them that are set.
    pub fn content_keys(&self) -> impl Iterator<Item = &'static str> {
        let are_set = [self.content != Content::Main, !self.include_selectors.0.is_empty()];
        Self::CONTENT_KEYS.into_iter().zip(are_set).filter_map(|(key, is_set)| is_set.then_some(key))
    }

    pub fn inclusions(&self) -> Vec<String> {
        self.include_selectors.0.iter().map(|selector| selector.0.clone()).collect()
    }

    /// Every selector whose elements are to go. The same ones apply with and without a browser.
    pub fn removals(&self) -> Vec<String> {
        let lists = [
            (self.block_ads, include_str!("clutter/ads.txt")),
            (self.block_cookie_banners, include_str!("clutter/cookie-banners.txt")),
            (self.block_popups, include_str!("clutter/popups.txt")),
        ];
        // A class on the page's frame often says that a banner is showing.
        let joined = |list: &str| {
            format!(":is({}):not(html, body, main, :has(main, h1))", list.trim().replace('\n', ","))
        };
        let built_in = lists.into_iter().filter(|(is_on, _)| *is_on).map(|(_, list)| joined(list));
        built_in.chain(self.remove_selectors.0.iter().map(|selector| selector.0.clone())).collect()
    }
}
