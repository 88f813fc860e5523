// Shows the page that Python renders, and tells Python what was clicked, chosen or submitted.

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = `${model.get("classes")} live`;
  const send = (action, values) => {
    root.classList.add("busy");
    model.send({ action, ...values });
  };

  const drafts = new WeakSet(); // the fields that hold something not yet sent

  function show() {
    // Whatever the reader had unfolded, typed or focused survives a new rendering of the same screen.
    const screen = () => root.firstElementChild?.dataset.screen;
    const [before, focused] = [screen(), root.contains(document.activeElement) && document.activeElement];
    const folds = new Map(named(root, "details").map(([name, fold]) => [name, fold.open]));
    const controls = "input, select, button";
    const old = named(root, controls);
    if (window.ekPlotly) releaseFigures(root, window.ekPlotly);
    root.innerHTML = model.get("page");
    if (screen() === before) {
      for (const [name, fold] of named(root, "details")) fold.open = folds.get(name) ?? fold.open;
      const now = new Map(named(root, controls));
      for (const [name, was] of old) {
        const control = now.get(name);
        if (drafts.has(was) && control?.name === was.name) {
          control.value = was.value;
          drafts.add(control);
        }
        if (was !== focused) continue;
        control?.focus({ preventScroll: true });
        if (was.selectionStart != null && control?.type === was.type) control.setSelectionRange(was.selectionStart, was.selectionEnd);
      }
    } else if (focused) {
      root.querySelector("button")?.focus({ preventScroll: true });
      root.firstElementChild.firstElementChild.scrollIntoView({ block: "nearest" });
    }
    draw();
  }

  function draw() {
    if (!root.querySelector("[data-figure]")) return;
    // The page answers a click first, and its figures follow.
    if (window.ekPlotly) setTimeout(() => drawFigures(root, window.ekPlotly), 120);
    else model.send({ action: "plotly" });
  }

  model.on("change:page", show);
  model.on("msg:custom", (message, buffers) => {
    const progress = root.querySelector(".searching progress");
    if (progress && message.left) progress.value = progress.max - message.left;
    if (message.done) root.classList.remove("busy");
    if (!message.plotly) return;
    const module = { exports: {} };
    if (!window.ekPlotly) new Function("module", "define", new TextDecoder().decode(buffers[0]))(module);
    window.ekPlotly ??= module.exports;
    draw();
  });
  onTask(root, (task) => send("open", { value: task }));
  root.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-action]");
    if (button) send(button.dataset.action, { value: button.value });
  });
  root.addEventListener("change", ({ target }) => target.dataset.action && send(target.dataset.action, { value: target.value }));
  root.addEventListener("input", ({ target }) => {
    if (target.form) drafts.add(target);
    if (target.type === "search" && !target.value && target.defaultValue) target.form.requestSubmit();
  });
  // JupyterLab cancels what Enter does in a cell's inputs, and other keys are its shortcuts.
  root.dataset.lmSuppressShortcuts = "true";
  root.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || event.target.tagName !== "INPUT") return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });
  root.addEventListener("submit", (event) => {
    event.preventDefault();
    for (const field of event.target.elements) drafts.delete(field);
    send(event.target.dataset.submit, Object.fromEntries(new FormData(event.target)));
  });
  // The browser does the polling, so it ends when nobody is looking.
  const choosing = () => CSS.supports("selector(:open)") && root.querySelector("select:open");
  const poll = () => root.querySelector("[data-watching]") && !choosing() && model.send({ action: "refresh" });
  const timer = setInterval(poll, 2000);
  show();
  model.send({ action: "shown" });
  return () => clearInterval(timer);
}

// Names each element by the part of the page that holds it and its place there.
function named(root, selector) {
  const counts = {};
  return [...root.querySelectorAll(selector)].map((element) => {
    const part = element.closest("[id], [data-part]");
    const name = root.contains(part) ? part.id || part.dataset.part : "";
    counts[name] = (counts[name] ?? 0) + 1;
    return [`${name}/${counts[name]}`, element];
  });
}

export default { render };
