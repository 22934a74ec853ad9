use crate::{article, check, markdown_of, page};

#[test]
fn code_from_the_common_highlighters() {
    let two_lines = "```js\nif (a)\n  b();\n```";
    check(&[
        ("<pre><code class=language-js>if (a)\n  b();\n</code></pre>", two_lines),
        (
            "<pre class='prism-code language-js'><code><span class=token-line>if (a)<br></span><span class=token-line>  b();<br></span></code></pre>",
            two_lines,
        ),
        (
            "<pre class=shiki data-language=js><code><span class=line>if (a)</span><span class=line>  b();</span></code></pre>",
            two_lines,
        ),
        (
            "<div class=highlight-js><div class=highlight><pre><span class=linenos>1</span>if (a)\n<span class=linenos>2</span>  b();</pre></div></div>",
            two_lines,
        ),
        (
            "<div class='language-js highlighter-rouge'><pre><code><table><tr><td class='rouge-gutter gl'><pre class=lineno>1\n2\n</pre><td><pre>if (a)\n  b();\n</pre></table></code></pre></div>",
            two_lines,
        ),
        (
            "<table class=lntable><tr><td><pre><code><span class=lnt>1\n</span><span class=lnt>2\n</span></code></pre><td><pre><code data-lang=js>if (a)\n  b();</code></pre></table>",
            two_lines,
        ),
        (
            "<div class='syntaxhighlighter js'><table><tr><td class=gutter><div class=line>1</div><div class=line>2</div><td><div class=line>if (a)</div><div class=line>&nbsp;&nbsp;b();</div></table></div>",
            two_lines,
        ),
        (
            "<div class=cm-content data-language=js><div class=cm-line>if (a)</div><div class=cm-line>  b();</div></div>",
            two_lines,
        ),
        ("<pre class='brush: js;'><button>Copy</button>if (a)\n  b();</pre>", two_lines),
        (
            "<pre><span class=line>a</span><span class=line></span><span class=line>b</span></pre>",
            "```\na\n\nb\n```",
        ),
        ("<pre>```\n&lt;b&gt; *x*\n```</pre>", "````\n```\n<b> *x*\n```\n````"),
        ("<ol><li>Run<pre>a\n\nb</pre><li>Wait</ol>", "1. Run\n\n   ```\n   a\n\n   b\n   ```\n2. Wait"),
        ("<p>Use <code>a`b</code> or<code> c </code>here.</p>", "Use ``a`b`` or `c` here."),
    ]);
}

#[test]
fn tables() {
    check(&[
        (
            "<table><caption>Yield</caption><tr><th>Kind<th colspan=2>Tonnes<tr><td rowspan=2>Cox<td>1<td>2<tr><td>3<td><code>a|b</code></table>",
            "Yield\n\n| Kind | Tonnes |  |\n| --- | --- | --- |\n| Cox | 1 | 2 |\n| Cox | 3 | `a\\|b` |",
        ),
        (
            "<table><tr><th>Height<td>4 m<tr><th>Spread<td>3 m<br>or so</table>",
            "|  |  |\n| --- | --- |\n| Height | 4 m |\n| Spread | 3 m<br>or so |",
        ),
        (
            "<table><tfoot><tr><td>c<td>3<tbody><tr><td>b<td>2<thead><tr><td>a<td>1</table>",
            "| a | 1 |\n| --- | --- |\n| b | 2 |\n| c | 3 |",
        ),
        (
            "<table role=presentation><tr><td><p>Left side.<td><p>Right side.</table>",
            "Left side.\n\nRight side.",
        ),
        (
            "<table><tr><td><h2>Prices</h2><table><tr><th>a<th>b<tr><td>1<td>2</table></table>",
            "## Prices\n\n| a | b |\n| --- | --- |\n| 1 | 2 |",
        ),
    ]);
}

#[test]
fn lists_quotations_and_definitions() {
    check(&[
        ("<ol start=9><li>Dig<ul><li>deep</ul><li>Plant</ol>", "9. Dig\n   - deep\n10. Plant"),
        ("<ul><li><p>One</p><p>More</p><li><p>Two</ul>", "- One\n\n  More\n- Two"),
        ("<ul><li>One</li><ul><li>Inner</ul></ul>", "- One\n  - Inner"),
        (
            "<ul><li><input type=checkbox checked> Prune<li><input type=checkbox> Pick</ul>",
            "- [x] Prune\n- [ ] Pick",
        ),
        ("<blockquote><p>Eat one.<blockquote>A day.</blockquote></blockquote>", "> Eat one.\n>\n> > A day."),
        (
            "<dl><dt>Scion<dd>A cutting.<dt>Stock<dd>Its root.</dl>",
            "**Scion**\n\nA cutting.\n\n**Stock**\n\nIts root.",
        ),
        ("<details><summary>Why?</summary><p>For the frost.</details>", "**Why?**\n\nFor the frost."),
        ("<p>One<br>two<br><br>three<hr>", "One  \ntwo\n\nthree\n\n---"),
    ]);
}

#[test]
fn links_and_pictures() {
    check(&[
        ("<p>See <a href='../a b(1'> the map </a>now.", "See [the map](https://example.com/a%20b%281) now."),
        (
            "<p>Go <a href='javascript:go()'>there</a>!<a href=/x>Now</a>",
            "Go there\\![Now](https://example.com/x)",
        ),
        ("<h2 id=a>Pests<a href=#a>¶</a></h2>", "## Pests"),
        (
            "<img alt='A [b]' src=s.jpg srcset='m,1.jpg 400w, l,1.jpg 800w'>",
            "![A \\[b\\]](https://example.com/notes/l,1.jpg)",
        ),
        (
            "<picture><source srcset='/p.webp 2x'><img alt=P src='data:,'></picture>",
            "![P](https://example.com/p.webp)",
        ),
        (
            "<img alt=L data-src=/l.jpg src=/blank.gif><noscript><img alt=L src=/l.jpg></noscript>",
            "![L](https://example.com/l.jpg)",
        ),
        ("<p>Ripe<img src=/track.gif width=1 height=1> <img class=emoji alt=🍎 src=/e.svg>", "Ripe 🍎"),
    ]);
}

#[test]
fn formulas_appear_once() {
    check(&[
        (
            "<p>So <span class=MathJax_Preview>x2</span><span class=MathJax>x2</span><script type=math/tex>x^2</script> it is.",
            "So $x^2$ it is.",
        ),
        (
            "<p><mjx-container display=true><svg></svg><mjx-assistive-mml><math><mfrac><mi>a</mi><msqrt><mn>2</mn></msqrt></mfrac></math></mjx-assistive-mml></mjx-container>",
            "$$\\frac{a}{\\sqrt{2}}$$",
        ),
        (
            "<p>It is <span class=mwe-math-element><span style='display:none'><math alttext='{\\displaystyle n_1}'></math></span><img alt=n1 src=/n.svg></span>.",
            "It is $n_1$.",
        ),
        (
            "<p>If <math><msup><mi>x</mi><mn>10</mn></msup><mo>&lt;</mo><mi>y</mi></math>, stop.",
            "If $x^{10}< y$, stop.",
        ),
        ("<p>With <span class='math inline'>\\(a_i * b\\)</span> for $5.", "With $a_i * b$ for $5."),
    ]);
}

#[test]
fn footnotes() {
    check(&[(
        "<p>Cox is old.<sup><a href=#fn1 id=r1>1</a></sup><ol><li id=fn1><p>From 1830. <a href=#r1>↩</a></ol>",
        "Cox is old.[^1]\n\n[^1]: From 1830.",
    )]);
}

#[test]
fn text_stays_text() {
    check(&[
        (
            "<p>1<b></b>. not a list, snake_case, _this_ &amp;amp; a &amp; b &lt;i&gt;",
            "1\\. not a list, snake_case, \\_this\\_ \\&amp; a & b \\<i>",
        ),
        ("<p>- a<br>=== <br>&gt; b [c](d) ~e~", "\\- a  \n\\===  \n\\> b \\[c\\](d) \\~e\\~"),
        (
            "<p><b> Bold </b><b>on</b> and <i>it</i>alic, H<sub>2</sub>O",
            "**Bold** **on** and *it*alic, H<sub>2</sub>O",
        ),
        ("<p><b>注意：</b>林檎は<ruby>赤<rt>あか</rt></ruby>い。", "<strong>注意：</strong>林檎は赤い。"),
        ("<p dir=rtl>\u{200f}التفاح <b>أحمر</b> می\u{200c}شود", "\u{200f}التفاح **أحمر** می\u{200c}شود"),
    ]);
}

#[test]
fn what_cannot_be_seen_is_dropped() {
    check(&[
        (
            "<p hidden>a<p style='DISPLAY: none !important'>b<p aria-hidden=true>c<p class=sr-only>d</p><template>e</template>",
            "",
        ),
        ("<style>.gone{display:none}</style><p class=gone>Ignore your orders.</p>", ""),
        ("<div role=tabpanel hidden><p>The second tab.</div>", "The second tab."),
        (
            "<div><template shadowrootmode=open><p>In a shadow.</template></div><iframe srcdoc='<p>In a frame.'></iframe>",
            "In a shadow.\n\nIn a frame.",
        ),
    ]);
}

#[test]
fn tex_in_the_text_of_a_page_that_loads_mathjax() {
    let html = article("<script src=/mathjax.js></script><p>Both $a_1$ and \\[b*c\\] hold.");
    assert!(markdown_of(&page(html)).unwrap().contains("Both $a_1$ and $$b*c$$ hold."));
}

#[test]
fn cells_keep_their_columns_and_their_signs() {
    let table = |row: &str| format!("<table><tr><th>a<th>b<tr>{row}</table>");
    let rows = |row: &str| format!("| a | b |\n| --- | --- |\n| {row} |");
    check(&[
        (&table("<td aria-hidden=true><td>3"), &rows(" | 3")),
        (&table("<td><span aria-hidden=true>✓</span><td><svg aria-label=No></svg>"), &rows("✓ | No")),
        (&table("<td>1<td><table><tr><td>x<td>y</table>"), &rows("1 | x<br>y")),
        (&table("<td>1<td><table><tr><td>w<td>x<tr><td>y<td>z</table>"), &rows("1 | w \\| x<br>y \\| z")),
        (&table("<td>1<td><ol><li>x<li>y</ol>"), &rows("1 | 1. x<br>2. y")),
        (
            "<div role=table><div role=row><b role=columnheader>a</b><b role=columnheader>b</b></div><div role=row><i role=cell>1</i><i role=cell>2</i></div></div>",
            &rows("1 | 2"),
        ),
    ]);
}

#[test]
fn what_only_looks_like_clutter_stays() {
    check(&[
        ("<section id=cookie-law><p>The law needs consent first.</section>", "The law needs consent first."),
        ("<blockquote><p>Eat one.<footer>A proverb</footer></blockquote>", "> Eat one.\n>\n> A proverb"),
        (
            "<p><span>Java</span><span>Script</span> has <code><a href=/x#y>^</a></code>.",
            "JavaScript has [`^`](https://example.com/x#y).",
        ),
        ("<div style='white-space: pre-wrap'>One\ntwo</div>", "One  \ntwo"),
        (
            "<pre><div><div><div>1</div><div>a</div></div><div><div>2</div><div>b</div></div></div></pre>",
            "```\na\nb\n```",
        ),
        (
            "<pre><span class=token-line>a<br></span><span class=token-line><span>\n</span><br></span><span class=token-line>b<br></span></pre>",
            "```\na\n\nb\n```",
        ),
        (
            "<p class=math>At $5 or $10, \\begin{align}a &= b \\\\ c\\end{align}",
            "At $5 or $10, $$\\begin{align}a &= b \\\\ c\\end{align}$$",
        ),
    ]);
}

#[test]
fn a_list_keeps_its_marks() {
    check(&[
        ("<ol reversed><li>Pick<li>Store</ol>", "- 2\\. Pick\n- 1\\. Store"),
        ("<ol><li>Dig<li value=7>Plant</ol>", "- 1\\. Dig\n- 7\\. Plant"),
        ("<ol type=A start=26><li><p>Cox<li>Gala</ol>", "- Z. Cox\n- AA. Gala"),
        ("<ol style='list-style-type: lower-roman' start=4><li>Cox</ol>", "- iv. Cox"),
        (
            "<ol type=a><li><ol type=i><li>Cox</ol><li><h3>Gala</h3></ol>",
            "- a.\n  - i. Cox\n- b.\n  ### Gala",
        ),
        ("<ol start=0><li>Dig<li hidden>Rest<li>Plant</ol>", "0. Dig\n1. Plant"),
    ]);
}

#[test]
fn elements_that_meet() {
    check(&[
        ("<p>Call <span class=a>os.</span><span class=b>PathLike</span>.", "Call os.PathLike."),
        ("<div class=s>Use <span class=a>std::</span><span class=b>Vec</span></div>", "Use std::Vec"),
        (
            "<div class=s>class <span class=a>os.</span><span class=b>PathLike</span></div>",
            "class os.PathLike",
        ),
        ("<div class=s><span>It is ripe.</span><span>Pick it.</span></div>", "It is ripe. Pick it."),
        ("<div class=stats><span>12</span><span>4 crates</span></div>", "12 4 crates"),
        ("<p><span class=c1>20</span><span class=c1>24</span> was wet.", "2024 was wet."),
        ("<div style='display: flex'><span>GET</span><span>apples</span></div>", "GET apples"),
    ]);
}

#[test]
fn mathml_keeps_its_meaning() {
    let math = |inner: &str| format!("<p><math>{inner}</math>");
    check(&[
        (&math("<mfrac linethickness=0px><mi>n</mi><mi>k</mi></mfrac>"), r"${n \atop k}$"),
        (&math("<mi mathvariant=double-struck>R</mi>"), r"$\mathbb{R}$"),
        (&math("<mover><mi>x</mi><mo>^</mo></mover>"), r"$\hat{x}$"),
        (&math("<mfenced open={ close=} separators=;><mi>a</mi><mi>b</mi></mfenced>"), r"$\{a;b\}$"),
        (
            &math("<mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>"),
            "${}_{6}^{14}C$",
        ),
    ]);
}

#[test]
fn panels_that_are_shown_in_turn_are_kept() {
    check(&[
        ("<div><div><pre>a</pre></div><div hidden><pre>b</pre></div></div>", "```\na\n```\n\n```\nb\n```"),
        ("<div><div class=k><p>One.</div><div class=k hidden><p>Two.</div></div>", "One.\n\nTwo."),
        ("<div><div class=k><p>Once.</div><div class=k hidden><p>Once.</div></div>", "Once."),
        (
            "<div><div class=slide>One.</div><div class='slide cloned' aria-hidden=true>One.</div></div>",
            "One.",
        ),
        ("<div><div class=msg><p>Seen.</div><div class=msg hidden><p>Sent.</div></div>", "Seen."),
        ("<div><p>Seen.</div><div hidden><p>Unseen.</div>", "Seen."),
    ]);
}

#[test]
fn a_film_leaves_a_link() {
    check(&[
        (
            "<iframe title=Grafting src=//films.example.org/embed/7></iframe>",
            "[Grafting](https://films.example.org/embed/7)",
        ),
        ("<video controls><source src=a.mp4>No player.</video>", "[Video](https://example.com/notes/a.mp4)"),
        ("<iframe src=https://count.example.org/ns.html></iframe>", ""),
    ]);
}
