/** Builds elements. Strings only ever become text nodes, so traced text cannot become markup. */

type Child = Node | string | undefined | false;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Readonly<Record<string, string>> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== undefined && child !== false));
  return made;
}

export function button(text: string, label: string, action: () => void): HTMLButtonElement {
  const made = element("button", { type: "button", "aria-label": label, title: label }, text);
  made.addEventListener("click", action);
  return made;
}

/** A titled card, with controls beside the title. */
export function section(id: string, title: string, controls: Child[], ...content: Child[]): HTMLElement {
  const head = element("header", {}, element("h2", { id: `${id}-title` }, title), ...controls);
  return element("section", { id, "aria-labelledby": `${id}-title` }, head, ...content);
}

/** A title that starts with ">" is that of a column of numbers. */
export function table(titles: readonly string[], body: HTMLTableSectionElement): HTMLTableElement {
  const cells = titles.map((title) =>
    element("th", { scope: "col", class: title[0] === ">" ? "number" : "" }, title.replace(/^>/, "")),
  );
  return element("table", {}, element("thead", {}, element("tr", {}, ...cells)), body);
}

export function numberCell(text: string): HTMLElement {
  return element("td", { class: "number" }, text);
}

export function swatch(colour: string): HTMLElement {
  return element("span", { class: "swatch", style: `background:${colour}` });
}

/** Runs the action of a key that is pressed without modifiers, instead of the browser's. */
export function onKeys(target: HTMLElement, actions: Readonly<Record<string, () => void>>): void {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]!();
  });
}

/** Calls `draw` once the element is in the page, and whenever its width changes. */
export function onWidth(target: HTMLElement, draw: (width: number) => void): void {
  let drawn = 0;
  new ResizeObserver(() =>
    requestAnimationFrame(() => {
      if (target.clientWidth === drawn || target.clientWidth === 0) return;
      drawn = target.clientWidth;
      draw(drawn);
    }),
  ).observe(target);
}
