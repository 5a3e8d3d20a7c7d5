/**
 * The outline of a kept cell: what the fold and Approve need with no kernel to ask.
 *
 * Only goalplan_magics/keep reads the contents. Both must pass test/kept-cells.json.
 */

const HEADER = /^\s*#[ \t]*goalplan:[ \t]*(?<name>plan|go|goal|ask|resume|retry)(?!\S).*\n?/;
const FORMAT_1_HEADER = /^\s*(?<percents>%%?)(?<name>plan|go|goal|ask)(?!\S).*\n?/;
const MAGIC_LINE = /^\s*(%%?(plan|go|goal|ask|fix|goalplan)|# goalplan:|# %goalplan)(?!\S)/m;
const DIRECTIVE = /^#[ \t]*goalplan:\s*([a-z]*)\s*(.*?)\s*$/;
const MARKER_ID = /^[0-9a-f]{6}\b/;
// Enough of Python's tokens to tell a comment from a line inside a long string.
const STRING_OR_COMMENT = /#.*|("""|''')(?:\\.|\\\n|[^\\])*?\1|(["'])(?:\\.|[^\\\n])*?\2/g;

const CODE_SECTIONS = ['kept', 'code', 'step', 'check'];
const TEXT_SECTIONS = [
  'task',
  'criterion',
  'warning',
  'answer',
  'caveat',
  'once',
  'unchecked',
  'query',
];
const ENDINGS = ['unfinished', 'continued', 'undone', 'rejected'];
const OTHER_SECTIONS = ['plan', 'unticked', 'protect', 'unshown', 'plain', 'basis', 'judged'];
const KNOWN = [...CODE_SECTIONS.slice(1), ...TEXT_SECTIONS, ...ENDINGS, ...OTHER_SECTIONS];

export interface KeptOutline {
  /** The magic's name, without `%`. */
  magic: string;
  /** The offset of the marker's line. */
  start: number;
  codeLines: number;
  queries: number;
  /** The number of warnings and caveats. */
  warnings: number;
  ending: string;
  planIds: string[];
}

interface Section {
  kind: string;
  argument: string;
  lines: string[];
}

export function hasMagic(source: string): boolean {
  return MAGIC_LINE.test(source);
}

/** Outline a kept cell. Return null unless it has a magic of ours and only known sections. */
export function readKept(source: string): KeptOutline | null {
  const header = HEADER.exec(source) ?? FORMAT_1_HEADER.exec(source);
  if (!header?.groups) {
    return null;
  }
  const { percents, name } = header.groups;
  const [words, marker, ...rest] = readSections(source.slice(header[0].length), !!percents);
  // Under a line magic, further lines are Python and not the magic's words.
  const isAlone = percents !== '%' || words.lines.slice(1).every((line) => !line.trim());
  const isMarker = marker?.kind === 'kept' && MARKER_ID.test(marker.argument);
  if (!isAlone || !isMarker || rest.some(({ kind }) => !KNOWN.includes(kind))) {
    return null;
  }
  const ofKind = (...kinds: string[]) => [marker, ...rest].filter((s) => kinds.includes(s.kind));
  return {
    magic: ['resume', 'retry'].includes(name) ? 'goal' : name,
    start: words.lines.reduce((offset, line) => offset + line.length + 1, header[0].length),
    codeLines: ofKind('kept', 'code', 'step').flatMap(content).length,
    queries: ofKind('query').length,
    warnings: ofKind('warning', 'caveat').filter((section) => content(section).length).length,
    ending: ofKind(...ENDINGS).at(-1)?.kind ?? 'finished',
    planIds: ofKind('plan').at(-1)?.argument.split(/\s+/) ?? [],
  };
}

/** Split a cell's body into sections. In format 1, words and plan stood bare, and strings had escapes. */
function readSections(body: string, isFormat1: boolean): Section[] {
  const bare = isFormat1 ? [...CODE_SECTIONS, 'words', 'plan'] : CODE_SECTIONS;
  const commented = [...TEXT_SECTIONS, 'words', 'plan', 'plain'];
  const sections: Section[] = [{ kind: 'words', argument: '', lines: [] }];
  for (const line of (isFormat1 ? body : withBlankStrings(body)).split('\n')) {
    const last = sections[sections.length - 1];
    const directive = DIRECTIVE.exec(isFormat1 ? line.trimStart() : line);
    const isComment = commented.includes(last.kind) && line.startsWith('#');
    if (directive) {
      sections.push({ kind: directive[1], argument: directive[2], lines: [] });
    } else if (bare.includes(last.kind) || isComment || !line.trim()) {
      last.lines.push(line);
    } else {
      sections.push({ kind: 'code', argument: '', lines: [line] }); // added by hand
    }
  }
  return sections;
}

function withBlankStrings(code: string): string {
  return code.replace(STRING_OR_COMMENT, (text, long) => (long ? text.replace(/./g, '_') : text));
}

/** Return a section's lines, without the blank ones at either end. */
function content({ lines }: Section): string[] {
  const text = lines.join('\n').trim();
  return text ? text.split('\n') : [];
}
