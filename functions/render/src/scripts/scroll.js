// Has the page load what it would load for a reader who scrolled to `height` and back, in the window
// and in the large boxes that scroll by themselves. A list that drops rows on the way gets the
// attribute `recycles`, if that is given. Returns whether there was anything to do.
async ({ height, lazyKinds, recycles }) => {
  const { seen, nextFrame } = window[Symbol.for("fetchonce")];
  const lazy = document.querySelectorAll(`${lazyKinds}[loading=lazy]`);
  // The first starts the load, and the second leaves the markup as it was.
  for (const element of lazy) for (const way of ["eager", "lazy"]) element.setAttribute("loading", way);

  const page = document.scrollingElement;
  // React listens for a box's scrolling on the box too, but other code may listen on an element around it.
  const isHeard = (box) => box && (box.onscroll || seen.scrollers.has(box) || isHeard(box.parentElement));
  const isWatched = (box) => seen.watchesScrolling || (box === page ? window.onscroll || document.onscroll : isHeard(box));
  const isLarge = (box) => box.clientHeight >= 100 && box.clientWidth >= 250 && box.scrollHeight > box.clientHeight + 50;
  const isBox = (box) =>
    box !== page && isLarge(box) && /auto|scroll/.test(getComputedStyle(box).overflowY) && isWatched(box) && !box.closest("nav, aside");
  const area = (box) => box.clientWidth * box.clientHeight;
  const boxes = [...document.querySelectorAll("body, body *")].filter(isBox).sort((a, b) => area(b) - area(a)).slice(0, 3);
  const scrollers = page && isWatched(page) && Math.min(height, page.scrollHeight) > innerHeight ? [page, ...boxes] : boxes;

  // How many pieces of text each list has lost.
  const losses = new Map();
  const observer = new MutationObserver((changes) => {
    for (const { type, target, removedNodes } of changes) {
      const lost = type === "characterData" ? 1 : [...removedNodes].filter((node) => node.textContent.trim()).length;
      let list = lost && (target.nodeType === 1 ? target : target.parentElement);
      while (list && (list.scrollHeight < 100 || list.getElementsByTagName("*").length < 3)) list = list.parentElement;
      if (list) losses.set(list, (losses.get(list) ?? 0) + lost);
    }
  });
  if (recycles && scrollers.length) observer.observe(document, { childList: true, characterData: true, subtree: true });
  seen.keepsInView = true;
  for (const scroller of scrollers) {
    const step = scroller === page ? innerHeight : scroller.clientHeight;
    const start = scroller === page ? 0 : scroller.scrollTop;
    for (let top = step, steps = 0; top < Math.min(height, scroller.scrollHeight) && steps < 130; top += step, steps++) {
      scroller.scrollTo({ top, behavior: "instant" });
      await nextFrame();
    }
    scroller.scrollTo({ top: start, behavior: "instant" });
  }
  observer.disconnect();
  const suspects = [...losses].filter(([list, lost]) => list.isConnected && lost >= 3).sort((a, b) => b[1] - a[1]);
  for (const [list] of suspects.slice(0, 3)) list.setAttribute(recycles, "");
  return scrollers.length > 0 || lazy.length > 0;
};
