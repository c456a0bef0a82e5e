// Colours and numbers code when it first comes into view. A candidate is Python with its CUDA or C++ inside
// triple-quoted strings, so those are coloured as C++. Text only ever goes into text nodes.
"use strict";

const MAX_COLOURED_CHARACTERS = 300_000;

const words = (text) => new Set(text.split(/\s+/));
// No pattern can fail after it has started to match, so the time is linear in the text.
const language = (patterns, keywords, builtins) => ({
  pattern: new RegExp(
    [
      ...patterns,
      /(?<string>"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)/,
      /(?<number>\d(?:[eE][+-]|[\w.])*)/,
      /(?<word>[A-Za-z_]\w*)/,
    ].map((part) => part.source).join("|"),
    "g",
  ),
  keywords: words(keywords),
  builtins: words(builtins),
});

const PYTHON = language(
  [/(?<comment>#.*)/, /(?<long>"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$))/],
  `and as assert async await break class continue def del elif else except finally for from global if import in is
   lambda nonlocal not or pass raise return try while with yield`,
  "None True False self super int float bool str list tuple dict range len",
);
const CPP = language(
  [/(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))/, /(?<keyword>#\w+)/],
  `asm auto break case class const constexpr continue default do else enum extern for if inline namespace
   reinterpret_cast return sizeof static static_cast struct switch template typedef typename using volatile while
   __global__ __device__ __host__ __shared__ __constant__ __restrict__ __forceinline__ __launch_bounds__`,
  `bool char double float float2 float4 half int int2 int4 int32_t int64_t long short size_t uint8_t uint32_t uint64_t
   unsigned void true false nullptr dim3 threadIdx blockIdx blockDim gridDim warpSize`,
);

// Yields [kind, text] pairs that add up to the source.
function* tokens(source, { pattern, keywords, builtins }) {
  let done = 0;
  for (const match of source.matchAll(pattern)) {
    const text = match[0];
    let kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    yield ["", source.slice(done, match.index)];
    done = match.index + text.length;
    if (kind === "word") {
      kind = keywords.has(text) ? "keyword" : builtins.has(text) ? "builtin" : source[done] === "(" ? "call" : "";
    }
    if (kind === "long" && text.length >= 6 && /#include|__global__|;\s{0,8}\n|\);/.test(text)) {
      yield ["string", text.slice(0, 3)];
      yield* tokens(text.slice(3, -3), CPP);
      yield ["string", text.slice(-3)];
    } else {
      yield [kind === "long" ? "string" : kind, text];
    }
  }
  yield ["", source.slice(done)];
}

function span(className, text = "") {
  return Object.assign(document.createElement("span"), { className, textContent: text });
}

function colouredLines(source) {
  const lines = [];
  let line = null;
  for (const [kind, text] of tokens(source, PYTHON)) {
    for (const piece of text ? text.split(/(?<=\n)/) : []) {
      if (!line) {
        line = span("line");
        line.dataset.number = lines.push(line);
      }
      line.append(kind ? span(`t-${kind}`, piece) : piece);
      if (piece.endsWith("\n")) line = null;
    }
  }
  return lines;
}

function replaceText(element, lines) {
  element.replaceChildren();
  for (const line of lines) element.append(line);
  element.normalize();
}

// False if the code is too long for it.
function colourCode(pre) {
  if (pre.classList.contains("lit")) return true;
  if (pre.textContent.length > MAX_COLOURED_CHARACTERS) return false;
  replaceText(pre.firstElementChild, colouredLines(pre.textContent));
  pre.classList.add("lit");
  return true;
}

// A stretch of a diff does not show whether it is Python or C++, so it borrows its lines from the whole kernel.
function colourDiff(pre) {
  const [before, after] = [pre.dataset.before, pre.dataset.after].map((id) => document.getElementById(id));
  if (!colourCode(before) || !colourCode(after)) return;
  for (const stretch of pre.querySelectorAll("[data-first]")) {
    const whole = (stretch.matches("del") ? before : after).firstElementChild.children;
    const first = stretch.dataset.first - 1;
    const length = stretch.textContent.split("\n").length - 1;
    replaceText(stretch, Array.from({ length }, (_, i) => whole[first + i].cloneNode(true)));
  }
  pre.classList.add("lit");
}

function showLine(event) {
  const link = event.target.closest("a[data-line]");
  const pre = link && document.querySelector(link.getAttribute("href"));
  const line = pre && colourCode(pre) && pre.firstElementChild.children[link.dataset.line - 1];
  if (!line) return;
  event.preventDefault();
  document.querySelector(".line.marked")?.classList.remove("marked");
  line.classList.add("marked");
  line.scrollIntoView({ block: "center" });
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      (target.matches(".diff") ? colourDiff : colourCode)(target);
    }
  },
  { rootMargin: "5000px" },
);
for (const pre of document.querySelectorAll("pre.code, pre.diff")) watcher.observe(pre);
addEventListener("click", showLine);
