// What a page needs from the browser, and Streamlit does not do. It runs before Streamlit's own code.
(() => {
  const listen = (type, handler) => document.addEventListener(type, handler, true);
  const stop = (event) => (event.preventDefault(), event.stopImmediatePropagation());
  const state = (name) => document.querySelector(".stApp")?.getAttribute(`data-test-${name}-state`);
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

  // One click or key is one step in the history, though the address may change again: the server completes a bare one,
  // and Streamlit can change the query before the page. Otherwise Back would lead to a view that nobody has seen.
  let acted = false;
  for (const type of ["pointerdown", "pointerup", "keydown", "input", "click"]) listen(type, () => (acted = true));
  addEventListener("popstate", () => (acted = false));
  const push = history.pushState.bind(history);
  history.pushState = (data, title, address) => {
    acted ? push(data, title, address) : history.replaceState(data, title, address);
    acted = false;
  };

  // The second half of a double click would land on whatever has taken the button's place.
  listen("click", (event) => {
    const button = event.target.closest?.(".stButton button, .stFormSubmitButton button, .stDownloadButton button");
    if (event.detail > 1 && button && !button.closest('[class*="st-key-step"]')) stop(event);
  });

  // Keys that reach the server together lose their order, so only the first verdict on a row is sent.
  const VERDICT_MILLISECONDS = 2000;
  let judged = {};
  listen("keydown", (event) => {
    const isVerdict = /^[ewa]$/i.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
    const row = document.querySelector('[class*="st-key-ambiguous_"]')?.className.match(/st-key-\S+/)[0];
    if (!isVerdict || !row || event.target.closest?.("input, textarea")) return;
    if (row === judged.row && event.timeStamp - judged.time < VERDICT_MILLISECONDS) stop(event);
    else judged = { row, time: event.timeStamp };
  });

  // A download is a request of its own, and would overtake a change that is still on its way.
  const CHANGE_MILLISECONDS = 2000;
  let changed = -Infinity;
  let isTyping = false;
  const download = (event) => event.target.closest?.(".stDownloadButton button");
  listen("input", () => (isTyping = true));
  listen("focusout", () => isTyping && ((isTyping = false), (changed = performance.now())));
  for (const type of ["keydown", "click"]) listen(type, (event) => download(event) || (changed = performance.now()));
  listen("click", async (event) => {
    const button = download(event);
    if (!button || !event.isTrusted || performance.now() - changed > CHANGE_MILLISECONDS) return;
    stop(event);
    const label = button.textContent;
    await pause(400);
    for (let turn = 0; turn < 100 && state("script") !== "notRunning"; turn++) await pause(100);
    const buttons = [...document.querySelectorAll(".stDownloadButton button")];
    (button.isConnected ? button : buttons.find((other) => other.textContent === label))?.click();
  });

  // Clickers send these.
  const SLIDE_KEYS = { PageDown: "Next", PageUp: "Back", " ": "Next", ArrowDown: "Next", ArrowUp: "Back" };
  listen("keydown", (event) => {
    const button = document.querySelector(`.st-key-step_slide_${SLIDE_KEYS[event.key]} button`);
    if (button) stop(event), button.click();
  });

  // A chart takes up to a tenth of a second to draw, so one that is out of sight waits until it is scrolled near.
  const waiting = new Map();
  const release = (box) => (waiting.get(box)?.(), waiting.delete(box), sight.unobserve(box));
  const noticed = (entries) => entries.forEach((entry) => entry.isIntersecting && release(entry.target));
  const sight = new IntersectionObserver(noticed, { scrollMargin: "100px" });
  addEventListener("beforeprint", () => [...waiting.keys()].forEach(release));
  const whenInSight = (draw) => async (chart, figure) => {
    if (!chart.data) {
      const box = chart.parentElement;
      for (const other of waiting.keys()) if (!other.isConnected) waiting.delete(other), sight.unobserve(other);
      await new Promise((resolve) => (waiting.set(box, resolve), sight.observe(box)));
      // Streamlit does not know the width yet, and would have it all laid out again.
      figure.layout.width ??= box.getBoundingClientRect().width || undefined;
    }
    return draw(chart, figure);
  };
  Object.defineProperty(window, "Plotly", {
    configurable: true,
    set(plotly) {
      Object.defineProperty(window, "Plotly", { value: plotly, writable: true });
      plotly.react = whenInSight(plotly.react);
    },
  });

  // A server that has restarted knows no earlier session. A reload asks for the password, and then shows this view.
  setInterval(async () => {
    if ((state("connection") ?? "CONNECTED") === "CONNECTED") return;
    const reply = await fetch("./_stcore/health").catch(() => null);
    if (reply?.status === 401) location.reload();
  }, 1000);
})();
