// Runs before the page's own scripts, and notes what the page may still be waiting for.
({ picturesAreOff }) => {
  const { setTimeout: later, clearTimeout: cancel, requestAnimationFrame: frame, MutationObserver } = window;
  const now = performance.now.bind(performance);
  const seen = { timers: new Map(), unseenWork: false, watchesScrolling: false, scrollers: new WeakSet(), keepsInView: false, generation: 0 };

  window.setTimeout = function setTimeout(handler, delay, ...rest) {
    if (typeof handler !== "function") return later(handler, delay, ...rest);
    // A timer that timers keep setting is a poll, and will never be done.
    const generation = seen.generation + 1;
    const id = later(function (...given) {
      seen.timers.delete(id);
      seen.generation = generation;
      try {
        return handler.apply(this, given);
      } finally {
        seen.generation = 0;
      }
    }, delay, ...rest);
    if (generation <= 3) seen.timers.set(id, now() + (Number(delay) || 0));
    return id;
  };
  window.clearTimeout = function clearTimeout(id) {
    seen.timers.delete(id);
    cancel(id);
  };
  const note = (name, flag) => {
    const mark = (how) => (...call) => ((seen[flag] = true), Reflect[how](...call));
    if (window[name]) window[name] = new Proxy(window[name], { construct: mark("construct"), apply: mark("apply") });
  };
  for (const name of ["WebSocket", "EventSource", "Worker", "SharedWorker", "setInterval"]) note(name, "unseenWork");
  window.IntersectionObserver = new Proxy(IntersectionObserver, {
    construct(type, [callback, ...rest], subclass) {
      seen.watchesScrolling = true;
      // What a page shows on coming into view, it may hide again on leaving it.
      const filtered = function (entries, observer) {
        const told = seen.keepsInView ? entries.filter((entry) => entry.isIntersecting) : entries;
        if (told.length) callback.call(this, told, observer);
      };
      return Reflect.construct(type, [typeof callback === "function" ? filtered : callback, ...rest], subclass);
    },
  });
  const listen = EventTarget.prototype.addEventListener;
  EventTarget.prototype.addEventListener = function addEventListener(type, ...rest) {
    const target = this ?? window;
    if (type === "scroll" && target instanceof Element) seen.scrollers.add(target);
    else seen.watchesScrolling ||= type === "scroll";
    return listen.call(target, type, ...rest);
  };
  // A page must not swap or remove a picture because we did not load it.
  if (picturesAreOff) listen.call(window, "error", (event) => event.target?.localName === "img" && event.stopImmediatePropagation(), true);
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection"]) delete window[name];

  const pause = (ms) => new Promise((done) => later(done, ms));
  const nextFrame = () => new Promise((done) => (frame(() => later(done)), later(done, 100)));

  // Whether the page shows too little to be all that it means to show.
  const isWanting = () => {
    const main = document.querySelector("main, [role=main]") ?? document.body;
    const inside = (node) => [...node.querySelectorAll("*")].map((child) => child.shadowRoot?.textContent ?? "").join("");
    const text = main?.innerText?.trim() ?? "";
    const signs = "[aria-busy=true], [class*=skeleton i], [class*=spinner i], :is(#root, #app, #__next, #content):empty";
    const waits = /^\s*(loading|please wait)\b.{0,30}$/im.test(text) || [...document.querySelectorAll(signs)].some((sign) => sign.checkVisibility());
    return !main || (text.length < 150 && inside(main).length < 150) || (waits && text.length < 1500);
  };

  // Resolves after a frame in which nothing changed, once the timers that are near have run.
  const settle = async ({ near, far }) => {
    let changed = true;
    const observer = new MutationObserver(() => (changed = true));
    observer.observe(document, { childList: true, subtree: true, characterData: true });
    const start = now();
    const dueWithin = (ms) => [...seen.timers.values()].filter((due) => due <= start + ms).sort((a, b) => a - b)[0];
    let wanting = false;
    for (;;) {
      const due = dueWithin(wanting ? far : near);
      if (now() > start + (wanting ? far : Math.max(near, 200)) + 50) break;
      if (due !== undefined) await pause(due - now() + 1);
      changed = false;
      await nextFrame();
      if (changed || dueWithin(near) !== undefined) continue;
      wanting = isWanting();
      if (!wanting || dueWithin(far) === undefined) break;
    }
    observer.disconnect();
    return { wanting: wanting || (changed && isWanting()), unseenWork: seen.unseenWork };
  };

  Object.defineProperty(window, Symbol.for("fetchonce"), { value: { seen, settle, pause, nextFrame } });
};
