/** Reading a cell's kept part, as docs/kept-format.md specifies. */

const MAGIC = /^[\s\ufeff]*(%%?)(plan|go|goal|ask)(?!\S)(.*)\n?/;
const DIRECTIVE = /^[ \t]*#[ \t]*goalplan:\s*([a-z]*)\s*(.*?)\s*$/;
const MARKER = /^[ \t]*#[ \t]*goalplan:\s*kept\s*[0-9a-f]{6}\b/m;
const ESCAPE = /^#(?=#*[ \t]*#[ \t]*goalplan:)/gm;
const FLAGS =
  /^(?:--(?:(?:turns|attempts|skip|protect|edit)[=\s]\s*\S+(?:(?<=,)\s+\S+)*|[a-z-]+)(?:\s+|$))*(?:--(?:\s+|$))?/;

const CODE = ['code', 'step', 'check', 'plan'];
const TEXT = ['task', 'criterion', 'warning', 'answer', 'caveat', 'plain'];
const ENDINGS = ['unfinished', 'continued', 'undone'];

export interface Section {
  kind: string;
  argument: string;
  text: string;
}

export interface KeptCell {
  magic: string;
  /** The words as they were typed, without the flags. */
  prose: string;
  /** Where the marker's line starts. */
  start: number;
  sections: Section[];
  ending: string;
}

/** Null unless the cell holds one of our magics and a kept part that is whole. */
export function readKept(source: string): KeptCell | null {
  const magic = MAGIC.exec(source);
  const marker = magic && MARKER.exec(source);
  if (!magic || !marker) {
    return null;
  }
  const sections = readSections(source.slice(marker.index).split('\n').slice(1));
  if (
    sections.some(
      ({ kind }) => ![...CODE, ...TEXT, ...ENDINGS, 'unticked', 'protect'].includes(kind),
    )
  ) {
    return null;
  }
  const words = source.slice(magic[0].length, marker.index);
  return {
    magic: magic[1] === '%' && magic[2] === 'goal' ? '%goal' : `%%${magic[2]}`,
    prose: `${magic[3].trim().replace(FLAGS, '')}\n${words}`,
    start: marker.index,
    sections,
    ending: sections.findLast(({ kind }) => ENDINGS.includes(kind))?.kind ?? 'finished',
  };
}

export function textsOf({ sections }: KeptCell, ...kinds: string[]): string[] {
  return sections.filter(({ kind, text }) => text && kinds.includes(kind)).map(({ text }) => text);
}

export function isForPlan(kept: KeptCell, planId: string): boolean {
  const ids = kept.sections.find(({ kind }) => kind === 'plan')?.argument.split(/\s+/);
  return !!ids?.includes(planId);
}

function readSections(lines: string[]): Section[] {
  const found = [{ kind: 'code', argument: '', lines: [] as string[] }];
  for (const line of lines) {
    const last = found[found.length - 1];
    const directive = DIRECTIVE.exec(line);
    const isText = TEXT.includes(last.kind) && line.startsWith('#');
    if (directive) {
      found.push({ kind: directive[1], argument: directive[2], lines: [] });
    } else if (CODE.includes(last.kind) || isText || !line.trim()) {
      last.lines.push(line);
    } else {
      found.push({ kind: 'code', argument: '', lines: [line] }); // added by hand
    }
  }
  return found.map(({ kind, argument, lines }) => {
    const whole = lines.join('\n').replace(ESCAPE, '');
    const text = whole.replace(/^\s*\n/, '').trimEnd();
    return { kind, argument, text: TEXT.includes(kind) ? text.replace(/^# ?/gm, '') : text };
  });
}
