/**
 * The outline of a cell's kept part: what the fold and Approve need with no kernel to ask.
 *
 * Only goalplan_magics/keep/kept_format.py reads the contents. Both must pass test/kept-cells.json.
 */

const MAGIC = /^\s*(%%?)(plan|go|goal|ask)(?!\S).*\n?/;
const DIRECTIVE = /^[ \t]*#[ \t]*goalplan:\s*([a-z]*)\s*(.*?)\s*$/;
const MARKER_ID = /^[0-9a-f]{6}\b/;

const PYTHON_SECTIONS = ['code', 'step', 'check', 'plan'];
const COMMENT_SECTIONS = ['task', 'criterion', 'warning', 'answer', 'caveat', 'plain'];
const ENDINGS = ['unfinished', 'continued', 'undone'];
const KNOWN = [...PYTHON_SECTIONS, ...COMMENT_SECTIONS, ...ENDINGS, 'unticked', 'protect'];

export interface KeptOutline {
  /** The magic's name, without `%`. */
  magic: string;
  /** The offset of the marker's line. */
  start: number;
  codeLines: number;
  /** Caveats included. */
  warnings: number;
  ending: string;
  planIds: string[];
}

interface Section {
  kind: string;
  argument: string;
  lines: string[];
}

/** Null unless the cell holds one of our magics and a kept part whose sections are all known. */
export function readKept(source: string): KeptOutline | null {
  const magic = MAGIC.exec(source);
  if (!magic) {
    return null;
  }
  const [words, marker, ...rest] = readSections(source.slice(magic[0].length));
  // Under a line magic, further lines are Python and not the magic's words.
  const isAlone = magic[1] === '%%' || words.lines.slice(1).every((line) => !line.trim());
  const isMarker = marker?.kind === 'kept' && MARKER_ID.test(marker.argument);
  if (!isAlone || !isMarker || rest.some(({ kind }) => !KNOWN.includes(kind))) {
    return null;
  }
  const ofKind = (...kinds: string[]) => [marker, ...rest].filter((s) => kinds.includes(s.kind));
  return {
    magic: magic[2],
    start: words.lines.reduce((offset, line) => offset + line.length + 1, magic[0].length),
    codeLines: ofKind('kept', 'code', 'step').flatMap(content).length,
    warnings: ofKind('warning', 'caveat').filter((section) => content(section).length).length,
    ending: ofKind(...ENDINGS).at(-1)?.kind ?? 'finished',
    planIds: ofKind('plan').at(-1)?.argument.split(/\s+/) ?? [],
  };
}

function readSections(body: string): Section[] {
  const sections: Section[] = [{ kind: 'words', argument: '', lines: [] }];
  for (const line of body.split('\n')) {
    const last = sections[sections.length - 1];
    const directive = DIRECTIVE.exec(line);
    const takesAnyLine = ['words', 'kept', ...PYTHON_SECTIONS].includes(last.kind);
    const isComment = COMMENT_SECTIONS.includes(last.kind) && line.startsWith('#');
    if (directive) {
      sections.push({ kind: directive[1], argument: directive[2], lines: [] });
    } else if (takesAnyLine || isComment || !line.trim()) {
      last.lines.push(line);
    } else {
      sections.push({ kind: 'code', argument: '', lines: [line] }); // added by hand
    }
  }
  return sections;
}

/** A section's lines, without the blank ones at either end. */
function content({ lines }: Section): string[] {
  const text = lines.join('\n').trim();
  return text ? text.split('\n') : [];
}
