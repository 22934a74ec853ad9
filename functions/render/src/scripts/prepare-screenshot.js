// Applies a screenshot's styles, and gives the box of the element that is to be its subject, if any.
async ({ css, selector }) => {
  if (css) {
    // Unlike a <style> element, this is not subject to the page's content security policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(css);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  }
  // The browser draws these only in the viewport, which a full screenshot never moves.
  for (const element of document.querySelectorAll("body *")) {
    if (getComputedStyle(element).contentVisibility === "auto") element.style.setProperty("content-visibility", "visible", "important");
  }
  await Promise.race([document.fonts.ready, window[Symbol.for("fetchonce")].pause(3000)]);
  for (const animation of document.getAnimations()) {
    // One that scrolling drives would leave all that is below the first screen at its start.
    if (animation.timeline instanceof ViewTimeline) {
      animation.timeline = document.timeline;
      animation.effect.updateTiming({ duration: 1, fill: "forwards" });
    }
    if (Number.isFinite(animation.effect?.getComputedTiming().endTime) && animation.playbackRate) animation.finish();
  }
  const box = selector && document.querySelector(selector)?.getBoundingClientRect();
  return box ? { x: box.x + scrollX, y: box.y + scrollY, width: box.width, height: box.height } : null;
};
