// The pages also work without this. It adds the keys and the timing, and stays on an item whose answer was not saved.
const form = document.querySelector("form");
const SETTLE_MILLISECONDS = 400;
const TIMEOUT_MILLISECONDS = 30000;
const UNREACHABLE = "Your answer could not be confirmed, because the server did not reply. Try again: nothing is counted twice.";

const opened = performance.now();
let shownSince = document.hidden ? null : opened;
let shownBefore = 0;

const timeInView = () => shownBefore + (shownSince === null ? 0 : performance.now() - shownSince);

document.addEventListener("visibilitychange", () => {
  shownBefore = timeInView();
  shownSince = document.hidden ? null : performance.now();
});

// Each item has its own address, so the browser's Back leads to the one before.
const position = form?.elements.position?.value;
if (position) history.replaceState(null, "", `?item=${position}`);

// A comment that is not yet sent outlives a reload or a look at the instructions, in this tab alone.
const comment = form?.elements.comment;
const draft = `${location.pathname} ${position}`;
if (comment) {
  comment.value = sessionStorage.getItem(draft) ?? comment.value;
  comment.addEventListener("input", () => sessionStorage.setItem(draft, comment.value));
}

// A page that the browser's Back button brings out of memory would show an old answer.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("textarea")) return;
  // Where the digits need Shift, as in France, the key's place still says which it is.
  const digit = /^[1-5]$/.exec(event.key) ?? /(?<=^Digit)[1-5]$/.exec(event.code);
  if (digit) document.querySelector(`.scale button[value="${digit[0]}"]`)?.click();
});

form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  // The second half of a double click can land on the next item.
  if (form.getAttribute("aria-busy") === "true" || performance.now() - opened < SETTLE_MILLISECONDS) return;
  const body = new URLSearchParams(new FormData(form));
  body.set(event.submitter.name, event.submitter.value);
  body.set("seconds", (timeInView() / 1000).toFixed(2));
  form.setAttribute("aria-busy", "true");
  let reply = {};
  try {
    const options = { method: "POST", body, headers: { Accept: "application/json" }, signal: AbortSignal.timeout?.(TIMEOUT_MILLISECONDS) };
    reply = await (await fetch(location.pathname, options)).json();
  } catch {
    // The message below covers it.
  }
  if (reply.next) {
    sessionStorage.removeItem(draft);
    return location.assign(reply.next);
  }
  const problem = document.getElementById("problem");
  problem.textContent = reply.problem ?? UNREACHABLE;
  problem.scrollIntoView({ block: "nearest" });
  form.setAttribute("aria-busy", "false");
});

// A double click can also be slower than the wait above, and the browser still counts it as one.
form?.addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());
setTimeout(() => document.body.classList.add("ready"), SETTLE_MILLISECONDS + 10);
