// Reads the text of the elements that a selector matched, as a person would see it.
//
// `innerText` would include text that is transparent, clipped or covered, and would leave out
// form fields, frames and shadow trees. So this walks the rendered tree, and returns two texts:
// `text` is what can surely be seen, and `all_text` adds what only might be.
(elements) => {
  const SMALLEST = 4; // Pixels.
  const FAINTEST = 0.1;
  const LOADING = /^(loading|please wait)(\b.{0,40}(…|\.\.\.))?$/im;
  const BUSY = "[aria-busy=true], progress:not([value]), [role=progressbar]:not([aria-valuenow])";
  const NO_TEXT = ["checkbox", "radio", "password", "range", "color", "file", "image"];

  const windowOf = (node) => node.ownerDocument.defaultView;
  const styleOf = (element, part) => windowOf(element).getComputedStyle(element, part);
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const lineage = (element) => (element ? [element, ...lineage(parentOf(element))] : []);
  const alphaOf = (colour) => Number(/(?:^rgba\(.*,|\/) ([\d.]+)\)$/.exec(colour)?.[1] ?? 1);
  const opacityOf = (element) => lineage(element).reduce((all, e) => all * styleOf(e).opacity, 1);

  function isRendered(element) {
    const hasNoBox = styleOf(element).display === "contents";
    return hasNoBox ? isRendered(parentOf(element)) : element.checkVisibility();
  }

  /** Whether no scrolling would bring enough of the box into view. */
  function isCutOff(element, { left, top, right, bottom }) {
    const { documentElement: root, body } = element.ownerDocument;
    const cutTo = (box) => {
      [left, right] = [Math.max(left, box.left), Math.min(right, box.right)];
      [top, bottom] = [Math.max(top, box.top), Math.min(bottom, box.bottom)];
    };
    const cutToContent = (scroller, x, y) => {
      const spare = scroller.scrollWidth - scroller.clientWidth;
      x -= scroller.scrollLeft + (styleOf(scroller).direction === "rtl" ? spare : 0);
      y -= scroller.scrollTop;
      cutTo({ left: x, top: y, right: x + scroller.scrollWidth, bottom: y + scroller.scrollHeight });
    };
    const isTooSmall = () => right - left < SMALLEST / 2 || bottom - top < SMALLEST;
    let position = "static";
    for (const outer of lineage(element)) {
      const style = styleOf(outer);
      // A positioned box is not clipped by the ancestors that it is not positioned in.
      if (position === "fixed" || (position === "absolute" && style.position === "static")) continue;
      position = style.position;
      const clips = style.overflow !== "visible" && !["inline", "contents"].includes(style.display);
      if (!clips || outer === root || outer === body) continue;
      const box = outer.getBoundingClientRect();
      if (!/auto|scroll/.test(style.overflow)) cutTo(box);
      else {
        cutToContent(outer, box.left, box.top);
        if (isTooSmall()) return true;
        ({ left, top, right, bottom } = box);
      }
    }
    const { innerWidth, innerHeight } = windowOf(element);
    if (position === "fixed") cutTo({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });
    else cutToContent(element.ownerDocument.scrollingElement ?? root, 0, 0);
    return isTooSmall();
  }

  function isFaint(element) {
    if (opacityOf(element) < FAINTEST) return true;
    const ink = styleOf(element)[element.ownerSVGElement ? "fill" : "webkitTextFillColor"];
    const paper = lineage(element)
      .map((outer) => styleOf(outer))
      .find((style) => style.backgroundImage !== "none" || alphaOf(style.backgroundColor) > 0);
    if (paper?.backgroundClip === "text") return false;
    if (alphaOf(ink) < FAINTEST) return true;
    if (paper) return paper.backgroundImage === "none" && ink === paper.backgroundColor;
    return ink === "rgb(255, 255, 255)" && styleOf(element).colorScheme !== "dark";
  }

  /** Whether something opaque lies over the box, even once the page is scrolled to it. */
  function isCovered(element, boxNow) {
    const view = windowOf(element);
    const isCoveredNow = () => {
      const { x, y, width, height } = boxNow();
      const stack = element.getRootNode().elementsFromPoint(x + width / 2, y + height / 2);
      const depth = stack.indexOf(element);
      const isShaped = (outer) => styleOf(outer).clip !== "auto" || styleOf(outer).clipPath !== "none";
      if (depth < 0) return lineage(element).some(isShaped);
      const isOpaque = (over) => alphaOf(styleOf(over).backgroundColor) * opacityOf(over) > 0.9;
      return stack.slice(0, depth).some(isOpaque);
    };
    if (boxNow().top >= 0 && boxNow().bottom <= view.innerHeight && !isCoveredNow()) return false;
    view.scrollBy({ top: boxNow().top - view.innerHeight / 2, behavior: "instant" });
    return isCoveredNow();
  }

  const reading = { text: "", all_text: "", unread: null, is_busy: false };

  function add(text, isSure) {
    reading.all_text += text;
    if (isSure) reading.text += text;
  }

  /** `box` is the element itself, or a range around some of its text. */
  function addIfSeen(text, element, box) {
    if (!text.trim()) return add(" ", true);
    const boxNow = () => box.getClientRects()[0];
    if (!boxNow() || styleOf(element).visibility !== "visible") return;
    const isObscured = isCutOff(element, boxNow()) || isFaint(element) || isCovered(element, boxNow);
    add(text.replace(/\s+/g, " "), !isObscured);
  }

  /** A text is taken word by word if one of its ends is cut off, as in a narrow column. */
  function readText(node, element) {
    const rangeOf = (start, length) => {
      const range = node.ownerDocument.createRange();
      range.setStart(node, start);
      range.setEnd(node, start + length);
      return range;
    };
    const isLost = (word) =>
      isCutOff(element, rangeOf(word.index, word[0].length).getBoundingClientRect());
    const words = [...node.data.matchAll(/\S+/g)];
    const isPartial = words.length > 1 && [words[0], words.at(-1)].some(isLost);
    for (const piece of node.data.matchAll(isPartial ? /\S+|\s+/g : /.+/gs)) {
      addIfSeen(piece[0], element, rangeOf(piece.index, piece[0].length));
    }
  }

  function addDecoration(element, part) {
    const quoted = styleOf(element, part).content.matchAll(/(?<!url\()"((?:[^"\\]|\\.)*)"/g);
    for (const [, text] of quoted) add(text.replace(/\\(["\\])/g, "$1"), false);
  }

  function childrenOf(element) {
    if (element.localName === "details" && !element.open) {
      return element.querySelectorAll(":scope > summary");
    }
    const assigned = element.assignedNodes?.() ?? [];
    return assigned.length ? assigned : (element.shadowRoot ?? element).childNodes;
  }

  function readContent(element) {
    const name = element.localName;
    if (name === "input" || name === "textarea") {
      if (!NO_TEXT.includes(element.type)) addIfSeen(element.value, element, element);
      if (!element.value) add(element.placeholder, false);
    } else if (name === "select") {
      for (const option of element.options) {
        if (option.selected) addIfSeen(`${option.label} `, element, element);
        else if (element.multiple || element.size > 1) add(`${option.label} `, false);
      }
    } else if (name === "img") {
      add(element.alt, false);
    } else if (name === "iframe" && element.contentDocument?.documentElement) {
      const before = reading.text;
      read(element.contentDocument.documentElement);
      if (isCutOff(element, element.getBoundingClientRect()) || opacityOf(element) < FAINTEST) {
        reading.text = before;
      }
    } else if (["iframe", "canvas", "object", "embed"].includes(name)) {
      reading.unread = `it holds a <${name}>. Give a \`selector\` that leaves that out`;
    } else if (styleOf(element).contentVisibility !== "hidden") {
      for (const child of childrenOf(element)) {
        if (child.nodeType === Node.ELEMENT_NODE) read(child);
        else if (child.nodeType === Node.TEXT_NODE) readText(child, element);
      }
    }
  }

  function read(element) {
    const { display, visibility } = styleOf(element);
    if (display === "none") return;
    const isInline = ["inline", "contents"].includes(display) && element.localName !== "br";
    const gap = isInline ? "" : /^inline|cell/.test(display) ? " " : "\n";
    reading.is_busy ||= visibility === "visible" && element.matches(BUSY);
    add(gap, true);
    for (const part of ["::marker", "::before"]) addDecoration(element, part);
    readContent(element);
    addDecoration(element, "::after");
    add(gap, true);
  }

  for (const animation of document.getAnimations()) {
    if (Number.isFinite(animation.effect?.getComputedTiming().endTime)) {
      if (animation.playbackRate) animation.finish();
    }
  }
  const shown = elements.filter((e) => isRendered(e) && styleOf(e).visibility === "visible");
  const { scrollX: left, scrollY: top } = window;
  if (shown.length === 1) read(shown[0]);
  window.scrollTo({ left, top, behavior: "instant" });

  const tidy = (text) => text.replace(/ +/g, " ").replace(/ ?\n\s*/g, "\n").trim().toWellFormed();
  const isInBusyPart = shown.some((element) => element.closest("[aria-busy=true]"));
  return {
    ...reading,
    text: tidy(reading.text),
    all_text: tidy(reading.all_text),
    shown: shown.length,
    hidden: elements.length - shown.length,
    is_busy: reading.is_busy || isInBusyPart || LOADING.test(tidy(reading.text)),
    is_live: Boolean(document.querySelector("meta[http-equiv=refresh i]")),
  };
}
