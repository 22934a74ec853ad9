// Scrolls through a list that holds only the rows in view, until the time `end`. Gives the element
// that holds the rows, and what `read` made of each row, in order; or null if it is no such list.
async (list, read, end) => {
  const scrolls = (box) => box.scrollHeight > box.clientHeight + 50 && /auto|scroll/.test(getComputedStyle(box).overflowY);
  let box = list;
  while (box && (box === document.documentElement || !scrolls(box))) box = box.parentElement;
  const scroller = box ?? document.scrollingElement;
  const step = 0.8 * (box?.clientHeight ?? innerHeight);
  const moveTo = (top) => {
    scroller.scrollTo({ top, behavior: "instant" });
    return new Promise((done) => (requestAnimationFrame(() => requestAnimationFrame(done)), setTimeout(done, 100)));
  };
  // The rows may be in wrappers that are replaced with them.
  const holder = (outer = list) => {
    const filled = [...outer.children].filter((child) => child.textContent.trim());
    return filled.length === 1 && filled[0].childElementCount ? holder(filled[0]) : outer;
  };

  const start = scroller.scrollTop;
  // A feed that grows for ever must end somewhere.
  const furthest = 2 * scroller.scrollHeight;
  const byText = new Map();
  let mostAtOnce = 0;
  for (let top = 0; top < Math.min(furthest, scroller.scrollHeight) && performance.now() < end; top += step) {
    await moveTo(top);
    const all = [...holder().children].map((row) => ({ row, html: read(row) }));
    const shown = all.map((each) => ({ ...each, text: each.html.replace(/<(?:"[^"]*"|[^">])*>|\s/g, "") })).filter(({ text }) => text);
    const counts = Map.groupBy(shown, ({ text }) => text);
    mostAtOnce = Math.max(mostAtOnce, shown.length);
    for (const { row, html, text } of shown) {
      const { top: inView, left, height } = row.getBoundingClientRect();
      const place = inView + scroller.scrollTop;
      const twins = byText.get(text) ?? [];
      // Rows shift as they are measured, and a header that is pinned moves with the view.
      const slack = counts.get(text).length === 1 && twins.length === 1 ? step : height / 2;
      const isKnown = (twin) => Math.abs(twin.place - place) <= slack || (twin.row === row && twin.inView === inView);
      if (!twins.some(isKnown)) byText.set(text, [...twins, { row, place, inView, left, html }]);
    }
  }
  await moveTo(start);
  const rows = [...byText.values()].flat().sort((a, b) => a.place - b.place || a.left - b.left);
  // A clock or a ticker changes its text too, but stays where it is.
  const places = new Set(rows.map(({ place, left }) => `${Math.round(place)} ${Math.round(left)}`));
  return places.size > mostAtOnce + 1 ? [holder(), rows.map((row) => row.html)] : null;
};
