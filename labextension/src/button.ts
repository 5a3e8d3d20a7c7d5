export function button(className: string, text: string, onClick?: () => void): HTMLButtonElement {
  const element = document.createElement('button');
  return Object.assign(element, { className, textContent: text, onclick: onClick ?? null });
}
