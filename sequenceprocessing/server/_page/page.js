// Whatever comes from a user or a model enters the page as a text node, never as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const MOST_LABELS = 10;
const PASSAGES = [
  "Bergen is known for its rain.",
  "A card that is lost can be frozen in the app.",
  "Oslo is the capital and largest city of Norway.",
].join("\n");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scores(rows, hasBars = true) {
  const items = rows.map(([text, score]) => {
    const value = element("data", { value: score }, score.toFixed(3));
    const item = element("li", {}, element("bdi", {}, text), value);
    if (hasBars) {
      const filled = element("span");
      filled.style.width = `${100 * Math.min(Math.max(score, 0), 1)}%`;
      item.append(element("div", { className: "bar" }, filled));
    }
    return item;
  });
  return element("ol", {}, ...items);
}

function highlighted({ text, entities }) {
  const characters = Array.from(text); // offsets count code points, and a string's indices do not
  const part = (start, end) => characters.slice(start, end).join("");
  const labels = [...new Set(entities.map((entity) => entity.label))].sort();
  const shown = element("p", { className: "document", dir: "auto" });
  let reached = 0;
  for (const { label, start, end, confidence } of entities) {
    const mark = element("mark", { title: `${label}: ${confidence}` }, part(start, end));
    mark.dataset.label = label;
    mark.style.setProperty("--hue", 210 + 137.5 * labels.indexOf(label));
    shown.append(part(reached, start), mark);
    reached = end;
  }
  shown.append(part(reached));
  return shown;
}

const lines = (text) => text.split("\n").filter((line) => line.trim());

const labelling = (hasBars) => (model) => ({
  first: ["Text", "The room was quiet, and the staff could not have been kinder."],
  second: { pairs: ["Second text", ""], either: ["Second text, if it reads pairs", ""] }[model.reads],
  request: (text, other) => [
    "predict",
    { inputs: other || model.reads === "pairs" ? [text, other] : text, top_k: MOST_LABELS },
  ],
  show: (labels) => scores(labels.map(({ label, score }) => [label, score]), hasBars),
});

// For each kind of model: its fields with an example, its request, and how its answer is shown.
const TASKS = {
  embedder: () => ({
    first: ["Text", "Which city is Norway's capital?"],
    second: ["Texts to compare it with, one a line", PASSAGES],
    request: (text, others) => [
      "similarity",
      { inputs: { source_sentence: text, sentences: lines(others) } },
    ],
    show: (cosines, { inputs }) =>
      scores(inputs.sentences.map((text, i) => [text, cosines[i]]).sort((a, b) => b[1] - a[1])),
  }),
  reranker: () => ({
    first: ["Query", "Which city is Norway's capital?"],
    second: ["Passages, one a line", PASSAGES],
    request: (query, passages) => ["rerank", { query, texts: lines(passages) }],
    show: (ranks, { texts }) => scores(ranks.map(({ index, score }) => [texts[index], score])),
  }),
  classifier: labelling(true),
  regressor: labelling(false),
  tagger: () => ({
    first: ["Text", "Roald Amundsen sailed from Oslo in 1910, and later wrote to the Royal Society in London."],
    request: (text) => ["extract", { inputs: text }],
    show: highlighted,
  }),
};

let chosen; // a model, and its task
let running = new AbortController();

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if ($("key").value) headers.Authorization = `Bearer ${$("key").value}`;
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? error ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

function curl(path, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = $("key").value ? ' -H "Authorization: Bearer $SEQUENCEPROCESSING_API_KEY"' : "";
  return `curl ${quoted(new URL(path, location).href)}${key} --json ${quoted(JSON.stringify(body))}`;
}

async function run(event) {
  event.preventDefault();
  running.abort();
  running = new AbortController();
  const { model, task } = chosen;
  const [path, fields] = task.request($("first").value, task.second ? $("second").value : "");
  const body = { model: model.id, ...fields };
  $("problem").textContent = "";
  $("result").ariaBusy = true;
  try {
    const start = performance.now();
    const response = await call(path, { method: "POST", body: JSON.stringify(body), signal: running.signal });
    const answer = await response.json();
    const cut = response.headers.get("X-Truncated-Count");
    $("note").textContent = `${Math.ceil(performance.now() - start)} ms, there and back.`;
    if (cut) $("note").append(` ${cut} of the texts had to be cut to ${model.max_length} tokens.`);
    $("answer").replaceChildren(task.show(answer, body));
    $("curl").textContent = curl(path, body);
    $("result").hidden = $("result").ariaBusy = false;
  } catch (error) {
    if (error.name === "AbortError") return;
    $("problem").textContent = error.message;
    $("result").hidden = true;
  }
}

function choose(model) {
  running.abort();
  const task = TASKS[model.kind](model);
  for (const id of ["first", "second"]) {
    const [label, example] = task[id] ?? ["", ""];
    $(id).labels[0].textContent = label;
    $(id).defaultValue = example; // which shows until the user has typed there
  }
  if (chosen?.model.kind !== model.kind) $("second").value = $("second").defaultValue;
  chosen = { model, task };
  $("more").hidden = !task.second;
  $("facts").textContent = model.precision + (model.max_length ? `, ${model.max_length} tokens at a time` : "");
  $("problem").textContent = "";
  $("result").hidden = true;
}

function choice(model, place) {
  const radio = { type: "radio", name: "model", checked: !place, onchange: () => choose(model) };
  const parts = [element("input", radio), element("bdi", {}, model.id), element("small", {}, model.kind)];
  return element("label", { className: "model" }, ...parts);
}

async function start(event) {
  event?.preventDefault();
  try {
    const { data: models } = await (await call("v1/models")).json();
    $("models").replaceChildren($("models").firstElementChild, ...models.map(choice));
    choose(models[0]);
    $("unlock").hidden = true;
    $("ask").hidden = false;
    if (event) $("models").elements[0].focus();
  } catch (error) {
    if (error.status !== 401) $("problem").textContent = error.message;
    else if (event) $("problem").textContent = "That is not its key.";
    else $("unlock").hidden = false;
    $("key").focus();
  }
}

$("unlock").onsubmit = start;
$("ask").onsubmit = run;
$("ask").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("ask").requestSubmit();
};
start();
