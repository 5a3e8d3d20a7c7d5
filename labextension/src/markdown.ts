/** A user's or model's words as markdown in which nothing loads, links or turns to maths. */

// A code span is left alone unless a table could split it, and so let its inside out.
const ACTIVE = /(?<!`)(`[^`|]+`)(?!`)|[<&[`$\\]|~(?=~~)/g;
const ESCAPED: Record<string, string> = {
  '<': '&lt;',
  '&': '&amp;',
  '[': '&#91;',
  '`': '&#96;',
  '~': '&#126;',
  // MathJax reads the rendered text, and pairs no delimiters across elements.
  $: '<span>&#36;</span>',
  '\\': '<span>&#92;</span>',
};
const OPENING = /^(\s*)(`{3,}|~{3,})[^`]*$/;

export function escapeLine(text: string, limit = Infinity): string {
  const letters = [...text.trim().replace(/\s+/g, ' ')];
  const short = letters.length > limit ? [...letters.slice(0, limit - 1), '…'] : letters;
  return escape(short.join(''));
}

/** Lists, emphasis, tables and code keep their form. */
export function escapeMarkdown(text: string): string {
  const lines = text.split('\n');
  const escaped: string[] = [];
  for (let index = 0; index < lines.length; index++) {
    const [, indent, mark] = OPENING.exec(lines[index]) ?? [];
    if (!mark) {
      escaped.push(escape(lines[index]));
      continue;
    }
    const closing = new RegExp(`^\\s*${mark}+\\s*$`);
    const code: string[] = [];
    while (++index < lines.length && !closing.test(lines[index])) {
      code.push(lines[index].startsWith(indent) ? lines[index].slice(indent.length) : lines[index]);
    }
    escaped.push('', fenced(code.join('\n')), '');
  }
  return escaped.join('\n').trim();
}

export function fenced(code: string): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}python\n${code.replace(/^\n+|\n+$/g, '')}\n${fence}`;
}

export function paragraphs(...parts: string[]): string {
  return parts.filter(Boolean).join('\n\n');
}

function escape(line: string): string {
  return line.replace(ACTIVE, (found, span) => span ?? ESCAPED[found]);
}
